import type { Algorithm, Quota } from "./algorithm.js";
import { quotient, remainder } from "./arithmetic.js";
import type { Usage } from "./usage.js";

/**
 * Counts the tokens missing from the bucket, `used - carry / window`, so that usage carries over
 * when the capacity changes. They come back at `limit` per `window`.
 */
export const tokenBucket: Algorithm = {
  name: "token-bucket",
  code: 0,
  queues: false,
  longestRetry: Infinity,

  advance(usage, quota, now) {
    const elapsed = now - usage.at;
    const carry = usage.carry + elapsed * quota.limit;
    // A busy key is mostly back before a whole token is, which needs no division.
    if (carry < quota.window && usage.used > 0) usage.carry = carry;
    else refill(usage, quota, elapsed);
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

function refill(usage: Usage, { limit, window }: Quota, elapsed: number): void {
  usage.used = Math.max(0, usage.used - quotient(elapsed, limit, usage.carry, window));
  usage.carry = usage.used === 0 ? 0 : remainder(elapsed, limit, usage.carry, window);
}
