import { createLimiter } from "headgate";
import { createFetch } from "headgate/client";
import { redisStore } from "headgate/redis";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { type RedisServer, startRedis } from "../support/redis-server.js";
import { runFleet } from "./fleet.js";

let redis: RedisServer;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

function limiterOn(rule) {
  const store = redisStore({ url: redis.url, timeout: "20s" });
  onTestFinished(() => store.close());
  return createLimiter({ ...rule, store });
}

it("gives each call of three processes a turn of its own", async () => {
  const arrivals = await runFleet(redis.url, 6);
  expect(arrivals).toHaveLength(18);
  // A busy machine can make a call late, but never early.
  for (const [turn, time] of arrivals.entries()) expect(time).toBeGreaterThan(turn * 100 - 5);
});

it("lets a call that may not wait hear the store's answer", async () => {
  const limiter = limiterOn({ name: "no-wait", limit: 1, window: "1h" });
  const fetch = createFetch({ limiter, maxWait: 0, fetch: async () => new Response() });
  expect((await fetch("http://a.test")).status).toBe(200);
  await expect(fetch("http://a.test")).rejects.toMatchObject({ code: "HEADGATE_WAIT_TIMEOUT" });
});

it("serves waits in order, and starts no block", async () => {
  const limiter = limiterOn({ name: "order", limit: 10, window: "200ms", blockFor: "1h" });
  const served = [];
  const wait = (cost) => limiter.wait("a", { cost, timeout: "30s" }).then(() => served.push(cost));
  await Promise.all([8, 10, 1, 2].map(wait));
  expect(served).toEqual([8, 10, 1, 2]);
});

it("wakes a wait on a refund, though the store remembers its refusal", async () => {
  const limiter = limiterOn({ name: "refund", limit: 1, window: "1h" });
  const first = await limiter.wait("a");
  const second = limiter.wait("a");
  await limiter.peek("a");
  await limiter.refund(first);
  expect((await second).allowed).toBe(true);
});

it("gets a slot that another store's user releases", async () => {
  const rule = { name: "slots", algorithm: "concurrency", limit: 1, window: "1h" };
  const [here, there] = [limiterOn(rule), limiterOn(rule)];
  const slot = await there.wait("a");
  const waiting = here.wait("a");
  await here.peek("a");
  await there.release(slot);
  expect((await waiting).allowed).toBe(true);
});

it("hands a cancelled turn in a leaky bucket to the next call", async () => {
  const limiter = limiterOn({ algorithm: "leaky-bucket", limit: 1, window: "1h", capacity: 5 });
  await limiter.wait("a");
  const controller = new AbortController();
  const cancelled = limiter.wait("a", { signal: controller.signal }).catch((reason) => reason);
  expect((await limiter.peek("a")).remaining).toBe(3);
  controller.abort("stop");
  expect(await cancelled).toBe("stop");
  const { retryAfterMs } = await limiter.wait("a", { timeout: 0 }).catch((error) => error);
  expect(Math.ceil(retryAfterMs / 3_600_000)).toBe(1);
});
