import { createHash } from "node:crypto";

const LONGEST_KEY = 64;
/** From this length V8 may keep a string as a view of a larger one, such as a whole header. */
const SHORTEST_VIEW = 13;

/** Hashes a long key. The result is longer than any key kept as it is, so none can pose as it. */
export function storedKey(key: string): string {
  return key.length <= LONGEST_KEY ? key : digestOf(key);
}

/** The same text, holding on to no other string. */
export function detached(key: string): string {
  return key.length < SHORTEST_VIEW ? key : JSON.parse(JSON.stringify(key));
}

function digestOf(key: string): string {
  return `#${createHash("sha256").update(key, "utf16le").digest("hex")}`;
}
