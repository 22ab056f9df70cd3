import type { Quota } from "../algorithms/algorithm.js";
import { HIGHEST_COUNT } from "../options/checks.js";

/**
 * The quota under an adaptive multiplier. `burstMs`, if given, holds a bucket to that much time's
 * worth of its rate.
 */
export function scaleQuota(
  quota: Quota,
  multiplier: number,
  cost: number,
  burstMs?: number,
): Quota {
  if (quota.capacity === 0 || quota.limit === Infinity) return quota;
  const limit = scale(quota.limit, multiplier);
  const burst =
    burstMs === undefined ? Infinity : Math.ceil((limit * burstMs) / quota.window) + cost;
  // A cost that fits the configured capacity must not be told that it can never fit.
  const smallest = Math.min(cost, quota.capacity);
  const capacity = Math.max(smallest, Math.min(scale(quota.capacity, multiplier), burst));
  return { ...quota, limit, capacity };
}

function scale(amount: number, multiplier: number): number {
  // Without the nudge, 100 × 0.29 would round down to 28.
  return Math.min(HIGHEST_COUNT, Math.max(1, Math.floor(amount * multiplier + 1e-9)));
}
