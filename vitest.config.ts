import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const sourceOf = (name: string): string =>
  fileURLToPath(new URL(`./packages/${name}/src/index.ts`, import.meta.url));

export default defineConfig({
  oxc: { decorator: { legacy: true, emitDecoratorMetadata: true } },
  resolve: {
    alias: [
      { find: /^headgate$/, replacement: sourceOf("core") },
      { find: /^@?headgate\/(\w+)$/, replacement: sourceOf("$1") },
    ],
  },
  test: {
    include: ["packages/*/src/**/*.test.ts", "test/**/*.test.ts"],
    globalSetup: ["test/support/redis-setup.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
