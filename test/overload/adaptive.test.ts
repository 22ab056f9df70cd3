import { createHttpLimiter } from "headgate";
import { redisStore } from "headgate/redis";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { startRedis } from "../support/redis-server.js";
import { FakeExchange } from "./fake-exchange.js";

async function send(limiter, count = 1, status = 200) {
  let admitted = 0;
  let last: FakeExchange;
  for (let i = 0; i < count; i++) {
    last = new FakeExchange();
    const outcome = await limiter.check(last);
    if (outcome.action === "pass") admitted++;
    last.end(outcome.action === "pass" ? status : outcome.status);
  }
  return { admitted, limit: Number(last.responseHeader("x-ratelimit-limit")), info: last.info };
}

describe("on a fake clock", () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  const given = (adaptive, rule = {}) =>
    createHttpLimiter({ limit: 100, window: "1h", adaptive, ...rule });

  test("errors halve the limit, and it comes back when they stop", async () => {
    const limiter = given(true, { limit: 1000 });
    await send(limiter, 30, 500);
    vi.advanceTimersByTime(1000);
    expect(await send(limiter)).toMatchObject({ limit: 500, info: { multiplier: 0.5 } });
    vi.advanceTimersByTime(11_000);
    expect((await send(limiter)).limit).toBe(1000);
  });

  test("slow answers lower it", async () => {
    const limiter = given(true);
    const open = Array.from({ length: 25 }, () => new FakeExchange());
    for (const exchange of open) await limiter.check(exchange);
    vi.advanceTimersByTime(1500);
    for (const exchange of open) exchange.end();
    vi.advanceTimersByTime(1000);
    expect((await send(limiter)).limit).toBe(48);
  });

  test("a leaky bucket's own delay is not taken for a slow service", async () => {
    const limiter = given(true, { algorithm: "leaky-bucket", limit: 600, window: "1m" });
    const served = Array.from({ length: 40 }, async () => {
      const exchange = new FakeExchange();
      await limiter.check(exchange);
      exchange.end();
    });
    await vi.advanceTimersByTimeAsync(5000);
    await Promise.all(served);
    expect((await send(limiter)).limit).toBe(600);
  });

  test("the limiter's own refusals neither count as errors nor water them down", async () => {
    const limiter = given(true, { limit: 30 });
    await send(limiter, 5000, 500);
    vi.advanceTimersByTime(1000);
    expect((await send(limiter)).limit).toBe(15);
  });

  test("skipped requests are not measured, but those of other rules are", async () => {
    const rules = [
      { name: "all", limit: 1000, window: "1h" },
      { name: "picky", when: () => isAsked, limit: 100, window: "1h", adaptive: true },
    ];
    let isAsked = false;
    const skipping = createHttpLimiter({ rules, skip: () => !isAsked });
    const counting = createHttpLimiter({ rules });
    await send(skipping, 30, 500);
    await send(counting, 30, 500);
    vi.advanceTimersByTime(1000);
    isAsked = true;
    expect([(await send(skipping)).limit, (await send(counting)).limit]).toEqual([100, 50]);
  });

  test.each([
    [{ health: () => ({ errorRate: 0.5 }) }, {}, 50],
    [{ health: () => ({ errorRate: 0.5 }) }, { algorithm: "sliding-log" }, 50],
    [{ health: () => ({ errorRate: 0.5 }) }, { limit: 1 }, 1],
    [{ health: () => ({ errorRate: 0.5 }) }, { limit: 0 }, 0],
    [{ curve: () => 0.29 }, {}, 29],
    [{ curve: () => 0 }, {}, 10],
  ])("case %#: admits the scaled limit and shows it", async (adaptive, rule, expected) => {
    expect(await send(given(adaptive, rule), 120)).toMatchObject({
      admitted: expected,
      limit: expected,
    });
  });

  test("a cost that fits the configured limit is never told that it cannot fit", async () => {
    expect(
      (await send(given({ curve: () => 0.1 }, { cost: 50 }), 2)).info.retryAfterMs,
    ).toBeLessThan(Infinity);
  });

  test("a lowered limit starts no block, and the configured one does", async () => {
    let errorRate = 0.5;
    const limiter = given({ health: () => ({ errorRate }) }, { blockFor: "1d" });
    expect((await send(limiter, 60)).admitted).toBe(50);
    errorRate = 0;
    const recovered = await send(limiter, 60);
    expect(recovered.admitted).toBe(50);
    expect(recovered.info.retryAfterMs).toBe(86_400_000);
  });

  test("a health function that hangs is asked again, so the limit can come back", async () => {
    const health = vi
      .fn(() => ({}))
      .mockReturnValueOnce({ errorRate: 1 })
      .mockReturnValueOnce(new Promise(() => {}));
    const limiter = given({ health });
    expect((await send(limiter, 5)).limit).toBe(50);
    vi.advanceTimersByTime(10_000);
    expect((await send(limiter)).limit).toBe(100);
  });

  test("a request never waits for an async health function, nor fails with it", async () => {
    const logger = { warn: vi.fn() };
    const health = vi
      .fn()
      .mockResolvedValueOnce({ errorRate: 1 })
      .mockRejectedValue(new Error("down"));
    const limiter = given({ health }, { logger });
    expect(limiter.check(new FakeExchange())).toEqual({ action: "pass" });
    await vi.advanceTimersByTimeAsync(1);
    expect(await send(limiter, 10)).toMatchObject({ admitted: 10, limit: 50 });
    expect(logger.warn.mock.calls).toEqual([[expect.stringContaining('"down"')]]);
  });
});

test("on one Redis, a sick process stops first and healthy ones use the rest", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const [sick, healthy] = [0.5, 0].map((errorRate) => {
    const store = redisStore({ url: redis.url, timeout: "20s" });
    onTestFinished(() => store.close());
    const adaptive = { health: () => ({ errorRate }) };
    return createHttpLimiter({
      name: "site",
      key: "global",
      limit: 100,
      window: "1d",
      store,
      adaptive,
    });
  });
  expect((await send(healthy, 30)).admitted).toBe(30);
  expect(await send(sick, 100)).toMatchObject({ admitted: 20, limit: 50 });
  expect(await send(healthy, 100)).toMatchObject({ admitted: 50, limit: 100 });
});
