import {
  createLimiter,
  type Decision,
  type Duration,
  type Key,
  type Limiter,
  type LimiterOptions,
  type PerRule,
} from "headgate";
import { expect } from "vitest";
import type { OpenStore } from "./stores.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
/** Time 0 of every timeline: the start of a minute, a day, a month and a year. */
export const START = Date.UTC(2030, 0, 1);

export const RATE_ALGORITHMS = [
  "token-bucket",
  "leaky-bucket",
  "fixed-window",
  "sliding-log",
  "sliding-counter",
] as const;
export const ALGORITHMS = [...RATE_ALGORITHMS, "concurrency"] as const;

type Action = (limiter: Limiter, kept: Map<string, Decision>) => unknown;
export type Row = readonly [time: number, action: Action, expected?: object];

/** Plays each row at its time on a new limiter, and compares the fields that the row names. */
export async function play(open: OpenStore, options: LimiterOptions, rows: readonly Row[]) {
  let now = START;
  const limiter = createLimiter({ ...options, store: open(() => now) });
  const kept = new Map<string, Decision>();
  for (const [index, [time, action, expected]] of rows.entries()) {
    now = START + time;
    const result = await action(limiter, kept);
    if (expected) expect(result, `row ${index + 1}, at ${time} ms`).toMatchObject(expected);
  }
}

/** A rule that admits `limit` at once under any algorithm; the leaky bucket's default is fewer. */
export function ruleOf(algorithm: (typeof ALGORITHMS)[number], limit: number, window: Duration) {
  return { algorithm, limit, window, ...(algorithm === "leaky-bucket" && { capacity: limit }) };
}

export const passes = (remaining: number) => ({ allowed: true, remaining, retryAfterMs: 0 });
export const waits = (retryAfterMs: number) => ({ allowed: false, retryAfterMs, storeDown: false });

export function take(cost: PerRule<number> = 1, key: PerRule<Key> = "a"): Action {
  return (limiter) => limiter.consume(key, { cost });
}

/** Takes, and keeps the decision under `label` for a later row. */
export function keep(label: string, cost: PerRule<number> = 1): Action {
  return async (limiter, kept) => {
    kept.set(label, await limiter.consume("a", { cost }));
    return kept.get(label);
  };
}

/** Sends `count` calls at once. */
export function burst(count: number, key: PerRule<Key> = "a"): Action {
  return async (limiter) => {
    const decisions = await Promise.all(Array.from({ length: count }, () => limiter.consume(key)));
    return { admitted: decisions.filter((decision) => decision.allowed).length };
  };
}

export function peek(key: PerRule<Key> = "a"): Action {
  return (limiter) => limiter.peek(key);
}

export function reset(key: PerRule<Key> = "a"): Action {
  return (limiter) => limiter.reset(key);
}

export function block(duration: Duration, key: PerRule<Key> = "a"): Action {
  return (limiter) => limiter.block(key, duration);
}

export function settle(label: string, cost: PerRule<number>): Action {
  return (limiter, kept) => limiter.settle(kept.get(label) as Decision, cost);
}

export function refund(label: string): Action {
  return (limiter, kept) => limiter.refund(kept.get(label) as Decision);
}

export function release(label: string): Action {
  return (limiter, kept) => limiter.release(kept.get(label) as Decision);
}
