import { expect, it, vi } from "vitest";
import { Warnings } from "./logger.js";

it("logs each kind of warning once, with a failure's text on one line", () => {
  const warn = vi.fn();
  const warnings = new Warnings({ warn });
  for (const attempt of ["First.", "Second."]) {
    warnings.once("proxy", attempt);
    warnings.failure("hook", "The hook", new Error("two\nlines"));
  }
  expect(warn.mock.calls.flat()).toEqual([
    "headgate: First. [proxy]",
    'headgate: The hook failed: "two\\nlines". Further failures are not logged. [hook]',
  ]);
});
