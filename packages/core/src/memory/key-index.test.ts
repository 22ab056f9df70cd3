import fc from "fast-check";
import { expect, it } from "vitest";
import { hashIn, KeyIndex, NO_SLOT } from "./key-index.js";

const [SEED, MULTIPLIER] = [12_345, 700_000_001];
const entry = fc.tuple(fc.nat(2), fc.oneof(fc.nat(60).map(String), fc.string({ unit: "binary" })));

function setUp(maxKeys: number) {
  const keys: string[] = [];
  const index = new KeyIndex(maxKeys, { keyOf: (slot) => keys[slot] }, SEED, MULTIPLIER);
  const hash = (table: number, key: string) => hashIn(table, index.hashOf(key));
  return {
    find: (table: number, key: string) => index.find(hash(table, key), key),
    remove: (table: number, key: string, slot: number) => index.remove(hash(table, key), slot),
    add(table: number, key: string, slot: number) {
      keys[slot] = key;
      index.add(hash(table, key), slot);
    },
  };
}

it.each([1000, 500_000, 2 ** 24])("finds what a Map would, with room for %i keys", (maxKeys) => {
  const toggles = fc.array(entry, { maxLength: 1000, size: "max" });
  const property = fc.property(toggles, (entries) => {
    const index = setUp(maxKeys);
    const model = new Map<string, number>();
    entries.forEach(([table, key], slot) => {
      const id = `${table}:${key}`;
      const held = model.get(id);
      if (held === undefined) {
        index.add(table, key, slot);
        model.set(id, slot);
      } else {
        index.remove(table, key, held);
        model.delete(id);
      }
    });
    expect(entries.map(([table, key]) => index.find(table, key))).toEqual(
      entries.map(([table, key]) => model.get(`${table}:${key}`) ?? NO_SLOT),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

it("tells keys apart among so many that some share a hash", () => {
  const count = 300_000;
  const index = setUp(count);
  const keys = Array.from({ length: count }, (_, slot) => `client-${slot}`);
  let mistaken = 0;
  for (const [slot, key] of keys.entries()) {
    if (index.find(0, key) !== NO_SLOT) mistaken++;
    index.add(0, key, slot);
  }
  expect(mistaken).toBe(0);
  expect(keys.every((key, slot) => index.find(0, key) === slot)).toBe(true);
});
