import fc from "fast-check";
import { expect, it } from "vitest";
import { parseDuration, parsePeriod } from "./duration.js";
import { OptionError } from "./option-error.js";

it.each([
  [0, 0],
  [250, 250],
  ["500ms", 500],
  ["15m", 900_000],
  ["1 hour", 3_600_000],
  [" 2 Days\r\n", 172_800_000],
  ["31d", 2_678_400_000],
  ["1.1h", 3_960_000],
  [".5s", 500],
])("reads %j as %i ms", (value, length) => {
  expect(parseDuration(value, ["timeout"])).toBe(length);
});

it.each([
  ["60", 'It has no unit. Write "60s" for seconds, or "60ms" for milliseconds.'],
  ["1M", "could be minutes or months"],
  ["3 months", "Months differ in length"],
  ...["", "soon", "1h30m", "-1s", "0.5ms", "11y", "1e3s", -1, 1.5, NaN, Infinity, null, {}].map(
    (value) => [value, "Use whole milliseconds or text such as"] as const,
  ),
])("refuses %j", (value, fix) => {
  expect(() => parseDuration(value, ["timeout"])).toThrow(fix);
});

it("takes a period under a second only with a unit, and never one of 0", () => {
  expect([parsePeriod("60ms", []), parsePeriod(1000, [])]).toEqual([60, 1000]);
  expect(() => parsePeriod(999, ["window"])).toThrow('Write "999s" for seconds');
  expect(() => parsePeriod("0s", ["window"])).toThrow("Use a duration above 0");
});

it("reads any count of thousandths of a unit exactly", () => {
  const units = fc.constantFrom(["s", 1], ["minutes", 60], ["h", 3600], ["d", 86_400]);
  const property = fc.property(fc.nat(3_000_000), units, (thousandths, [unit, seconds]) => {
    const text = `${(thousandths / 1000).toFixed(3)} ${unit}`;
    expect(parseDuration(text, [])).toBe(thousandths * Number(seconds));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

it("answers anything with whole milliseconds or an OptionError", () => {
  const unit = fc.constantFrom(..."0159.- msdhyMe", "ms", "month", "\n", "9".repeat(120));
  const property = fc.property(fc.oneof(fc.string({ unit }), fc.anything()), (value) => {
    try {
      const length = parseDuration(value, ["timeout"]);
      return Number.isSafeInteger(length) && length >= 0;
    } catch (error) {
      return error instanceof OptionError;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
