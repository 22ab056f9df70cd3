import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, TSC } from "../support/workspace.js";
import { type Page, tokensOf } from "./page.js";

const TSCONFIG = {
  extends: join(ROOT, "tsconfig.base.json"),
  compilerOptions: {
    noEmit: true,
    moduleDetection: "force",
    // A sample often ends by making something that the reader goes on to use.
    noUnusedLocals: false,
    noUnusedParameters: false,
  },
};

/** Checks each TypeScript block as a module of its own. Errors name the page and its line. */
export function typeErrors(pages: Page[]): string[] {
  const samples = pages.flatMap(samplesOf);
  // Inside the checkout, where the frameworks that the samples import are installed.
  mkdirSync(join(ROOT, ".cache"), { recursive: true });
  const cwd = mkdtempSync(join(ROOT, ".cache", "samples-"));
  try {
    for (const [index, { code }] of samples.entries())
      writeFileSync(join(cwd, `${index}.ts`), code);
    writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify(TSCONFIG));
    const tsc = spawnSync(process.execPath, [TSC, "--pretty", "false"], { cwd, encoding: "utf8" });
    if (tsc.status === 0) return [];
    return `${tsc.stdout}${tsc.stderr}`
      .replace(/^(\d+)\.ts\((\d+),\d+\)/gm, (_place, index, line) => {
        const { path, fenceLine } = samples[index];
        return `${path}:${fenceLine + Number(line)}`;
      })
      .trim()
      .split(/\n(?=\S)/);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

function samplesOf({ path, text }: Page) {
  return tokensOf(text)
    .filter((token) => token.type === "fence" && /^(ts|typescript)\b/.test(token.info.trim()))
    .map((token) => ({ path, fenceLine: token.map[0] + 1, code: token.content }));
}
