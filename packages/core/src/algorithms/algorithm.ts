import type { CalendarUnit } from "./calendar.js";
import type { Usage } from "./usage.js";

export type AlgorithmName =
  | "token-bucket"
  | "leaky-bucket"
  | "fixed-window"
  | "sliding-log"
  | "sliding-counter"
  | "concurrency";

/** How much one client may use, and how that use is counted. */
export interface Quota {
  readonly algorithm: Algorithm;
  /** Units per window. */
  readonly limit: number;
  /** The most that may be in use at once. Only a bucket's differs from `limit`. */
  readonly capacity: number;
  /** In milliseconds; for a calendar unit, its usual length. */
  readonly window: number;
  readonly calendar: CalendarUnit | undefined;
  /** Stands for the algorithm and the window. Usage is kept apart by it, and not by the limit. */
  readonly series: number;
}

/**
 * Arithmetic on one client's usage. Every algorithm admits a cost while
 * `used + cost <= capacity`; they differ in how time gives usage back.
 */
export interface Algorithm {
  readonly name: AlgorithmName;
  /** Part of `Quota.series`, and so of what stores keep. */
  readonly code: number;
  /** Whether an admitted request waits until the usage before it is gone. */
  readonly queues: boolean;
  /** Caps the retry time where usage tends to be handed back long before it runs out. */
  readonly longestRetry: number;
  /** Applies the time from `usage.at` to `now`, which is later. The caller then moves `at`. */
  advance(usage: Usage, quota: Quota, now: number): void;
  /** The units that count at `usage.at`, rounded up. */
  used(usage: Usage, quota: Quota): number;
  /** Milliseconds from `usage.at` until `used`, now above `target`, is down to it. */
  timeUntil(usage: Usage, quota: Quota, target: number): number;
  /** Whether the window of a charge made at `chargedAt` is still open. */
  isOpen(usage: Usage, quota: Quota, chargedAt: number): boolean;
  /** Adds `amount`, which a refund makes negative, to an open charge or at `usage.at`. */
  add(usage: Usage, quota: Quota, amount: number, chargedAt: number): void;
}
