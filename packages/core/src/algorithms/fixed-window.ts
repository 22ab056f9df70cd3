import type { Algorithm, Quota } from "./algorithm.js";
import { floorTo } from "./arithmetic.js";
import { calendarEnd } from "./calendar.js";

/** One count for each window, aligned to the Unix epoch or to the UTC calendar. */
export const fixedWindow: Algorithm = {
  name: "fixed-window",
  code: 2,
  queues: false,
  longestRetry: Infinity,

  advance() {
    // The count stands until the usage expires, which is at the window's end.
  },

  used: (usage) => usage.used,

  timeUntil: (usage, quota) => windowEnd(quota, usage.at) - usage.at,

  isOpen: (usage, quota, chargedAt) => usage.at < windowEnd(quota, chargedAt),

  add(usage, _quota, amount) {
    usage.used = Math.max(0, usage.used + amount);
  },
};

export function windowEnd({ calendar, window }: Quota, time: number): number {
  return calendar === undefined ? floorTo(time, window) + window : calendarEnd(calendar, time);
}
