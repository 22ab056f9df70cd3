import { afterEach, expect, it, vi } from "vitest";
import { calendarEnd } from "./calendar.js";

afterEach(() => vi.unstubAllEnvs());

it.each([
  ["month", "2030-01-31T23:59:59.999Z", "2030-02-01"],
  ["month", "2030-02-01T00:00:00.000Z", "2030-03-01"],
  ["month", "2032-02-29T12:00:00.000Z", "2032-03-01"],
  ["month", "2030-12-31T23:00:00.000Z", "2031-01-01"],
  ["year", "2030-01-01T00:00:00.000Z", "2031-01-01"],
  ["year", "2032-12-31T23:59:59.999Z", "2033-01-01"],
] as const)("the %s of %s ends on %s, whatever the local zone", (unit, time, end) => {
  vi.stubEnv("TZ", "Pacific/Kiritimati");
  expect(calendarEnd(unit, Date.parse(time))).toBe(Date.parse(end));
});
