import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { ROOT } from "../support/workspace.js";

/** Runs `headgate serve` from source until the test ends. `nodeArgs` go to Node.js itself. */
export function runServe(args: string[], env: NodeJS.ProcessEnv = {}, nodeArgs: string[] = []) {
  const command = ["--import", "tsx", ...nodeArgs, "packages/cli/src/bin.ts", "serve", ...args];
  const child = spawn(process.execPath, command, { cwd: ROOT, env: { ...process.env, ...env } });
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  const ended = once(child, "close").then(([code]) => ({ code, stderr }));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await ended;
  });
  return { child, ended };
}

/** The same, once it listens. Each line that it prints must be JSON. */
export async function startServe(...how: Parameters<typeof runServe>) {
  const { child, ended } = runServe(...how);
  const log: Record<string, string>[] = [];
  const { url, grpc } = await new Promise<Record<string, string>>((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => {
      const entry = JSON.parse(line);
      log.push(entry);
      if (entry.url) resolve(entry);
    });
    ended.then(({ stderr }) => reject(new Error(stderr)), reject);
  });
  return { child, ended, log, url, grpc };
}
