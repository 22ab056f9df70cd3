import fc from "fast-check";
import { expect, it } from "vitest";
import { floorTo, quotient, remainder } from "./arithmetic.js";

const upTo = (max: number) => fc.integer({ min: 1, max });
const windows = fc.oneof(upTo(100), upTo(1e5), upTo(3.2e11));
const counts = fc.oneof(upTo(100), upTo(1e7), upTo(2e15));

it("divides as BigInt does, on both sides of 2^53", () => {
  const property = fc.property(windows, counts, counts, fc.oneof(windows, counts), (a, b, c, d) => {
    const sum = BigInt(a) * BigInt(b) + BigInt(c);
    expect(quotient(a, b, c, d)).toBe(Number(sum / BigInt(d)));
    expect(remainder(a, b, c, d)).toBe(Number(sum % BigInt(d)));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

it("does not round up a quotient that is one short of whole", () => {
  const factor = 94_906_267;
  expect(quotient(factor, factor, -1, factor)).toBe(factor - 1);
  expect(remainder(factor, factor, -1, factor)).toBe(factor - 1);
});

it.each([
  [59_999, 0],
  [60_000, 60_000],
  [1_893_456_059_999, 1_893_456_000_000],
])("floors %i to the minute %i", (time, minute) => {
  expect(floorTo(time, 60_000)).toBe(minute);
});
