import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { ROOT } from "../support/workspace.js";

it("the example drains its jobs without a refusal, and exits", async () => {
  const args = ["--import", "tsx", "examples/client/drain.ts"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT });
  expect(stdout).toContain("job 13: Created");
  expect(stdout).toContain("30 of 30 jobs done, 0 refused");
});
