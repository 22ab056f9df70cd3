import type { Outcome, RefusalBody } from "./outcome.js";

type Details = RefusalBody["error"];

// Writing the JSON takes longer than deciding does, and a flood's refusals mostly read alike for a
// second at a time. So the last one is kept.
let last: { readonly details: Details; readonly text: string } | undefined;

/** The body as JSON. */
export function bodyText(outcome: Extract<Outcome, { body: unknown }>): string {
  if (outcome.action === "fallback") return JSON.stringify(outcome.body);
  const { error } = outcome.body;
  if (last === undefined || !readAlike(last.details, error)) {
    // Other clients get this text too, so it holds nothing but what `readAlike` compares.
    const { code, message, limit, reset, retryAfter, rule } = error;
    const details = { code, message, limit, reset, retryAfter, rule };
    last = { details, text: JSON.stringify({ error: details }) };
  }
  return last.text;
}

function readAlike(a: Details, b: Details): boolean {
  return (
    a.reset === b.reset &&
    a.retryAfter === b.retryAfter &&
    a.limit === b.limit &&
    a.rule === b.rule &&
    a.code === b.code &&
    a.message === b.message
  );
}
