import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { ROOT } from "../../support/workspace.js";

const run = promisify(execFile);

const PACKAGES = [
  ...["common", "core", "microservices", "testing", "websockets"].map(nest(11)),
  ...["platform-express", "platform-fastify", "platform-socket.io", "platform-ws"].map(nest(11)),
  ...["graphql", "apollo", "mercurius"].map(nest(13)),
  ...["@apollo/server@5", "@as-integrations/express5@1", "@as-integrations/fastify@3"],
  ...["graphql@16", "mercurius@16", "reflect-metadata@0.2", "rxjs@7"],
];

function nest(major: number) {
  return (name: string) => `@nestjs/${name}@${major}`;
}

it("the NestJS tests pass on Nest 11 too", { timeout: 600_000 }, async () => {
  const cwd = await mkdtemp(join(tmpdir(), "headgate-nest-11-"));
  onTestFinished(() => rm(cwd, { recursive: true }));
  const flags = ["--prefix", cwd, "--legacy-peer-deps", "--ignore-scripts", "--no-audit"];
  await run("npm", ["install", ...flags, ...PACKAGES], { cwd });

  const vitest = join(ROOT, "node_modules/vitest/vitest.mjs");
  const config = join(ROOT, "test/nestjs/nest-11/vitest.config.ts");
  const args = [vitest, "run", "--config", config, "--maxWorkers=1"];
  const { stdout } = await run(process.execPath, args, { cwd });
  expect(stdout).toContain("passed");
});
