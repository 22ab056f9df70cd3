import { readdirSync } from "node:fs";
import { defineConfig } from "vitest/config";
import base from "../../../vitest.config.js";
import { ROOT } from "../../support/workspace.js";

// The working directory holds Nest 11, and `dedupe` sends every import of Nest there.
const nest = readdirSync("node_modules/@nestjs").map((name) => `@nestjs/${name}`);

export default defineConfig({
  root: process.cwd(),
  oxc: base.oxc,
  resolve: { ...base.resolve, dedupe: [...nest, "rxjs"] },
  server: { fs: { strict: false } },
  test: {
    dir: `${ROOT}/test/nestjs`,
    include: ["*.test.ts"],
    exclude: ["example.test.ts"],
    setupFiles: [`${ROOT}/test/nestjs/nest-11/check-version.ts`],
    testTimeout: 60_000,
  },
});
