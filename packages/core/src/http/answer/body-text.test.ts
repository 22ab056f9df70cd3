import { expect, it } from "vitest";
import { bodyText } from "./body-text.js";

const FIRST = {
  code: "RATE_LIMIT_EXCEEDED",
  message: "Wait.",
  limit: 5,
  reset: 1_700_000_000,
  retryAfter: 30,
  rule: "ip",
};
const OTHER = {
  code: "SERVICE_OVERLOADED",
  message: 'Wait, "alice".',
  limit: Infinity,
  reset: 1_700_000_001,
  retryAfter: null,
  rule: "user",
};

const textOf = (error) => bodyText({ action: "refuse", body: { error } });

it.each(Object.keys(FIRST))("gives no refusal the text of one with another %s", (field) => {
  for (const error of [FIRST, { ...FIRST }, { ...FIRST, [field]: OTHER[field] }, FIRST]) {
    expect(textOf(error)).toBe(JSON.stringify({ error }));
  }
});

it("follows a body that has changed since it was last written", () => {
  const error = { ...OTHER };
  textOf(error);
  error.message = "Changed.";
  expect(textOf(error)).toContain("Changed.");
});

it("shows no client what was added to another's refusal", () => {
  const error = { ...FIRST, rule: "tagged" };
  bodyText({ action: "refuse", body: { error: { ...error, user: "ann" }, trace: "ann's" } });
  expect(textOf(error)).toBe(JSON.stringify({ error }));
});
