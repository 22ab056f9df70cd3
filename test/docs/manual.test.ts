import { describe, expect, test } from "vitest";
import { brokenLinks, manualPages } from "./page.js";
import { typeErrors } from "./samples.js";

describe("the manual", () => {
  test("has samples that type-check", () => {
    expect(typeErrors(manualPages())).toEqual([]);
  });

  test("has links that lead somewhere", () => {
    expect(manualPages().flatMap(brokenLinks)).toEqual([]);
  });
});

describe("the checks", () => {
  const page = (...lines: string[]) => ({ path: "docs/page.md", text: lines.join("\n") });

  test("report a wrong sample by page and line, and keep samples apart", () => {
    const wrong = page(
      "```ts",
      "const shared = 1;",
      "```",
      "1. In a list:",
      "   ```ts",
      '   import { createLimiter } from "headgate";',
      '   createLimiter({ limit: true, window: "1m" });',
      "   console.log(shared);",
      "   ```",
      "```sh",
      "not typescript",
      "```",
    );
    expect(typeErrors([wrong])).toEqual([
      expect.stringMatching(/^docs\/page.md:7: error TS/),
      expect.stringMatching(/^docs\/page.md:8: error TS.*'shared'/),
    ]);
  });

  test("report a missing file, image or heading", () => {
    const links = page(
      "## The `cost` option",
      "[a](#the-cost-option) [b](../LICENSE) [c](https://example.com/x) `[d](code.md)`",
      "",
      "![chart](none.svg)",
      "",
      "| Page |",
      "| --- |",
      "| [e](#price) [f](../examples/README.md#nothing) |",
    );
    expect(brokenLinks(links)).toEqual([
      "docs/page.md:4: none.svg",
      "docs/page.md:8: #price",
      "docs/page.md:8: ../examples/README.md#nothing",
    ]);
  });
});
