import { expect, it } from "vitest";
import { detached, storedKey } from "./stored-key.js";

it("keeps a short key, and bounds the length of a long one", () => {
  expect(storedKey("k".repeat(64))).toBe("k".repeat(64));
  expect(storedKey("k".repeat(1_000_000))).toHaveLength(65);
});

it("lets no key pose as the hash of another", () => {
  const hashed = storedKey("victim".repeat(20));
  expect(storedKey(hashed)).not.toBe(hashed);
});

it("copies any text unchanged, broken surrogates included", () => {
  const key = 'a "quoted" \\ key \0 \ud800 with 😀';
  expect(detached(key)).toBe(key);
});
