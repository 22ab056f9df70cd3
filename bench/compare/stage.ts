import { execFileSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const ROOT = new URL("../../", import.meta.url);
const STAGE = new URL("../.cache/stage/", import.meta.url);

/**
 * Builds Headgate and installs it beside a compiled copy of the workers, which then run on plain
 * Node and import what a user's app would. Returns the workers' entry point.
 */
export function stage(): URL {
  execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: ROOT, stdio: "inherit" });
  rmSync(STAGE, { recursive: true, force: true });
  for (const name of ["dist", "package.json"]) {
    const installed = new URL(`node_modules/headgate/${name}`, STAGE);
    cpSync(new URL(name, ROOT), installed, { recursive: true });
  }
  buildSync({
    absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
    entryPoints: ["worker.ts", "child.ts", "figures.ts", "work/**/*.ts"],
    outdir: fileURLToPath(STAGE),
    target: "node20",
    tsconfigRaw: { compilerOptions: { experimentalDecorators: true } },
  });
  return new URL("worker.js", STAGE);
}
