import { type AlgorithmName, createLimiter, type Decision, memoryStore } from "headgate";
import type { Subject } from "./calls.js";
import { LIMIT, WINDOW_MS } from "./clients.js";

export interface MemorySettings {
  keys: number;
  rules?: number;
  algorithm?: AlgorithmName;
}

const DEFAULT_MAX_KEYS = 500_000;

export function ruleNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `rule${index}`);
}

function limiterFor({ keys, rules, algorithm }: MemorySettings): ReturnType<typeof createLimiter> {
  const capacity = algorithm === "leaky-bucket" ? LIMIT : undefined;
  const quota = { limit: LIMIT, window: WINDOW_MS, algorithm, capacity };
  const store = keys > DEFAULT_MAX_KEYS ? memoryStore({ maxKeys: keys }) : undefined;
  if (rules === undefined) return createLimiter({ ...quota, store });
  return createLimiter({ rules: ruleNames(rules).map((name) => ({ name, ...quota })), store });
}

/** One `Date.now()` and one `Map.get`, and a count so that it can be checked like the others. */
function floor(keys: number): Subject<number> {
  const slots = new Map<string, number>();
  const counts = new Int32Array(keys);
  const add = (key: string): number => slots.set(key, slots.size).size - 1;
  return {
    isSync: true,
    decide: (key) => (Date.now() > 0 ? ++counts[slots.get(key) ?? add(key)] : 0),
    remainingOf: (count) => LIMIT - count,
  };
}

// Each peer is loaded only in its own process, and called at the store, below its middleware.
export const MEMORY_SUBJECTS: Record<string, (settings: MemorySettings) => Promise<Subject>> = {
  async "Headgate consume"(settings): Promise<Subject<Decision>> {
    const limiter = limiterFor(settings);
    return { decide: (key) => limiter.consume(key), remainingOf: (answer) => answer.remaining };
  },

  async "Headgate consumeSync"(settings): Promise<Subject<Decision>> {
    const limiter = limiterFor(settings);
    return {
      isSync: true,
      decide: (key) => limiter.consumeSync(key),
      remainingOf: (answer) => answer.remaining,
    };
  },

  floor: async ({ keys }) => floor(keys),

  async "floor, awaited"({ keys }): Promise<Subject<number>> {
    const { decide, remainingOf } = floor(keys);
    return { decide: (key) => Promise.resolve(decide(key)), remainingOf };
  },

  async "rate-limiter-flexible"({ rules }): Promise<Subject> {
    const { RateLimiterMemory, RateLimiterUnion } = await import("rate-limiter-flexible");
    type Answer = { remainingPoints: number };
    const create = (keyPrefix: string): InstanceType<typeof RateLimiterMemory> =>
      new RateLimiterMemory({ points: LIMIT, duration: WINDOW_MS / 1000, keyPrefix });
    // Without a prefix it builds no string for each call.
    const limiter = rules ? new RateLimiterUnion(...ruleNames(rules).map(create)) : create("");
    return {
      decide: (key) => limiter.consume(key),
      remainingOf: rules
        ? (answers: Record<string, Answer>) => answers.rule0.remainingPoints
        : (answer: Answer) => answer.remainingPoints,
    };
  },

  async "express-rate-limit"(): Promise<Subject<{ totalHits: number }>> {
    const { MemoryStore } = await import("express-rate-limit");
    const store = new MemoryStore();
    store.init({ windowMs: WINDOW_MS } as Parameters<typeof store.init>[0]);
    return { decide: (key) => store.increment(key), remainingOf: (hit) => LIMIT - hit.totalHits };
  },

  async "@fastify/rate-limit"({ keys }): Promise<Subject<{ current: number }>> {
    const { default: LocalStore } = await import("@fastify/rate-limit/store/LocalStore.js");
    const store = new LocalStore(false, false, keys);
    let answer = { current: 0 };
    const keep = (_error: unknown, result: typeof answer): void => {
      answer = result;
    };
    return {
      isSync: true,
      decide(key) {
        store.incr(key, keep, WINDOW_MS, LIMIT);
        return answer;
      },
      remainingOf: ({ current }) => LIMIT - current,
    };
  },

  async "koa-ratelimit"(): Promise<Subject<{ remaining: number }>> {
    const { default: Limiter } = await import("koa-ratelimit/limiter/memory.js");
    const db = new Map();
    return {
      decide: (id) => new Limiter({ id, db, max: LIMIT, duration: WINDOW_MS }).get(),
      remainingOf: (answer) => answer.remaining - 1,
    };
  },

  async "@nestjs/throttler"(): Promise<Subject<{ totalHits: number }>> {
    const { ThrottlerStorageService } = await import("@nestjs/throttler");
    const store = new ThrottlerStorageService();
    return {
      decide: (key) => store.increment(key, WINDOW_MS, LIMIT, WINDOW_MS, "default"),
      remainingOf: (answer) => LIMIT - answer.totalHits,
    };
  },
};
