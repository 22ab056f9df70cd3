import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { startTimer } from "./timer.js";

const DAY = 86_400_000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

it.each([5, 2 ** 31, 31 * DAY, 365 * DAY])("fires after %i ms and no sooner", (delay) => {
  const callback = vi.fn();
  startTimer(callback, delay);
  vi.advanceTimersByTime(delay - 1);
  expect(callback).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(callback).toHaveBeenCalledOnce();
});

it("can be cancelled late in a long wait", () => {
  const cancel = startTimer(() => {}, 31 * DAY);
  vi.advanceTimersByTime(30 * DAY);
  cancel();
  expect(vi.getTimerCount()).toBe(0);
});
