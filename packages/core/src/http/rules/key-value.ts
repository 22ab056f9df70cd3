/** The request has something in the key's place, but nothing that names one client. */
export const UNCLEAR: unique symbol = Symbol();

/** Undefined when the request has no such key. */
export type KeyValue = string | undefined | typeof UNCLEAR;

/** Turns a claim or a function's result into a key. It may be any JSON that a client sent. */
export function keyValueOf(value: unknown): KeyValue {
  if (!Array.isArray(value)) return scalarText(value);
  // A handler that coerces ["alice"] gets "alice", so the two must share a quota.
  return value.length > 1 ? UNCLEAR : scalarText(value[0]);
}

function scalarText(value: unknown): KeyValue {
  if (typeof value === "string") return value || undefined;
  if (value === undefined || value === null || value === false) return undefined;
  if (typeof value === "number") return Number.isFinite(value) ? String(value) : undefined;
  if (typeof value === "bigint") return String(value);
  return isIdObject(value) ? String(value) : UNCLEAR;
}

/** An object that knows its own text, such as MongoDB's ObjectId. */
function isIdObject(value: NonNullable<unknown>): boolean {
  if (typeof value !== "object" || Array.isArray(value)) return false;
  return typeof value.toString === "function" && !String(value).startsWith("[object ");
}
