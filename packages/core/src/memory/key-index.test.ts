import fc from "fast-check";
import { expect, it } from "vitest";
import { KeyIndex, NO_SLOT } from "./key-index.js";
import { PAGE_SIZE, Page } from "./page.js";

const [SEED, MULTIPLIER] = [12_345, 700_000_001];
const entry = fc.tuple(fc.nat(2), fc.oneof(fc.nat(60).map(String), fc.string({ unit: "binary" })));

it("finds what a Map would, however keys come and go", () => {
  const toggles = fc.array(entry, { maxLength: PAGE_SIZE, size: "max" });
  const property = fc.property(toggles, (entries) => {
    const page = new Page();
    const index = new KeyIndex([page], SEED, MULTIPLIER);
    const model = new Map<string, number>();
    entries.forEach(([table, key], slot) => {
      const id = `${table}:${key}`;
      const held = model.get(id);
      if (held === undefined) {
        page.keys[slot] = key;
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
  fc.assert(property, { seed: 1, numRuns: 100 });
});

it("tells keys apart among so many that some share a hash", () => {
  const count = 300_000;
  const pages = Array.from({ length: Math.ceil(count / PAGE_SIZE) }, () => new Page());
  const index = new KeyIndex(pages, SEED, MULTIPLIER);
  let mistaken = 0;
  for (let slot = 0; slot < count; slot++) {
    const key = `client-${slot}`;
    if (index.find(0, key) !== NO_SLOT) mistaken++;
    pages[Math.floor(slot / PAGE_SIZE)].keys[slot % PAGE_SIZE] = key;
    index.add(0, key, slot);
  }
  expect(mistaken).toBe(0);
});
