import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";
import { ROOT } from "../support/workspace.js";

it("fits each framework's types without a cast", () => {
  const args = ["node_modules/typescript/bin/tsc", "-p", "test/adapters/types"];
  const { stdout, status } = spawnSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" });
  expect(stdout).toBe("");
  expect(status).toBe(0);
});
