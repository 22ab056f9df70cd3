import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { ROOT, readManifest } from "../support/workspace.js";

/** pnpm points NODE_PATH at the checkout's packages, where `require` would find what an app lacks. */
export const ISOLATED = { NODE_PATH: undefined };

const NOT_SOURCE = new Set(["node_modules", "dist", ".git", ".cache"]);

export async function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  const env = { ...process.env, ...ISOLATED };
  try {
    return (await promisify(execFile)(command, args, { cwd, env, maxBuffer: Infinity })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

/** A folder outside the checkout, with a copy of the source to build and room for apps. */
export class Sandbox {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "headgate-packaging-")));
  readonly source = join(this.folder, "source");

  constructor() {
    const filter = (path: string): boolean => !NOT_SOURCE.has(basename(path));
    cpSync(ROOT, this.source, { recursive: true, filter });
  }

  /** A new project with the test apps in it, and only these packages installed. */
  async install(...specs: string[]): Promise<string> {
    const app = mkdtempSync(join(this.folder, "app-"));
    cpSync(join(ROOT, "test/packaging/apps"), app, { recursive: true });
    writeFileSync(join(app, "package.json"), '{ "private": true }');
    await run(app, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...specs);
    return app;
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** The version that the rest of the tests run on. */
export function tested(name: string): string {
  return `${name}@${readManifest(ROOT, "node_modules", name).version}`;
}
