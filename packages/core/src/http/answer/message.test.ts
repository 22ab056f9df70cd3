import { expect, it } from "vitest";
import { checkMessage, showWait } from "./message.js";

it.each([
  [1, "1 second"],
  [119, "119 seconds"],
  [121, "3 minutes"],
  [3600, "60 minutes"],
  [7201, "3 hours"],
  [172_800, "2 days"],
])("words a wait of %i seconds as %s, never too short", (seconds, words) => {
  expect(showWait(seconds)).toBe(words);
});

it("refuses a placeholder that does not exist, and a body in place of text", () => {
  expect(() => checkMessage("Wait {retryAfter}", ["message"])).toThrow(/Use \{retry_after\}/);
  expect(() => checkMessage({ error: "slow" }, ["message"])).toThrow(/onRefused/);
});
