import type { Algorithm } from "./algorithm.js";
import { quotient, remainder } from "./arithmetic.js";

/**
 * Counts the tokens missing from the bucket, `used - carry / window`, so that usage carries over
 * when the capacity changes. They come back at `limit` per `window`.
 */
export const tokenBucket: Algorithm = {
  name: "token-bucket",
  code: 0,
  queues: false,
  longestRetry: Infinity,

  advance(usage, { limit, window }, now) {
    const elapsed = now - usage.at;
    usage.used = Math.max(0, usage.used - quotient(elapsed, limit, usage.carry, window));
    usage.carry = usage.used === 0 ? 0 : remainder(elapsed, limit, usage.carry, window);
  },

  used: (usage) => usage.used,

  timeUntil(usage, { limit, window }, target) {
    if (limit === 0) return Infinity;
    const roundUp = limit - 1;
    return quotient(usage.used - target, window, roundUp - usage.carry, limit);
  },

  isOpen: (usage, { window }, chargedAt) => usage.at - chargedAt < window,

  add(usage, _quota, amount) {
    usage.used = Math.max(0, usage.used + amount);
    if (usage.used === 0) usage.carry = 0;
  },
};
