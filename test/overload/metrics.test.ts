import { metrics } from "@opentelemetry/api";
import { PrometheusExporter } from "@opentelemetry/exporter-prometheus";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { createHttpLimiter, createLimiter, memoryStore } from "headgate";
import { instrument } from "headgate/otel";
import { redisStore } from "headgate/redis";
import request from "supertest";
import { expect, onTestFinished, test, vi } from "vitest";
import { startRedis } from "../support/redis-server.js";
import { FakeExchange } from "./fake-exchange.js";

function prometheus() {
  const exporter = new PrometheusExporter({ preventServerStart: true, withoutScopeInfo: true });
  const meterProvider = new MeterProvider({ readers: [exporter] });
  onTestFinished(() => meterProvider.shutdown());
  const scrape = async () => {
    const { text } = await request(exporter.getMetricsRequestHandler.bind(exporter)).get("/");
    return text.split("\n").filter((line) => line.startsWith("headgate"));
  };
  return { meterProvider, scrape };
}

const rule = { name: "api", limit: 2, window: "1h" };

test("counts decisions by rule and outcome, shadow ones too, and shows no key", async () => {
  const { meterProvider, scrape } = prometheus();
  const onDecision = vi.fn();
  const rules = [rule, { name: "trial", limit: 1, window: "1h", shadow: true }];
  const limiter = createLimiter(instrument({ rules, onDecision }, { meterProvider }));
  for (let i = 0; i < 3; i++) await limiter.consume("secret-key");
  const lines = await scrape();
  expect(lines.filter((line) => line.includes("decisions")).sort()).toEqual([
    'headgate_decisions_total{rule="api",outcome="allowed",shadow="false"} 2',
    'headgate_decisions_total{rule="api",outcome="refused",shadow="false"} 1',
    'headgate_decisions_total{rule="trial",outcome="allowed",shadow="true"} 1',
    'headgate_decisions_total{rule="trial",outcome="refused",shadow="true"} 2',
  ]);
  expect(lines.join()).not.toContain("secret-key");
  expect(onDecision).toHaveBeenCalledTimes(6);
});

test("reports keys held and evicted, and delays", async () => {
  const { meterProvider, scrape } = prometheus();
  const store = memoryStore({ maxKeys: 3, clock: () => 1_800_000_000_000 });
  const leaky = { name: "queue", algorithm: "leaky-bucket", limit: 4, window: "1s", store };
  const limiter = createLimiter(instrument(leaky, { meterProvider }));
  for (const key of "aabcde") limiter.consumeSync(key);
  expect(await scrape()).toEqual(
    expect.arrayContaining([
      "headgate_keys 3",
      "headgate_keys_evicted_total 2",
      'headgate_delay_sum{rule="queue"} 0.25',
    ]),
  );
});

test("reports the multiplier and the degradation level of a policy's rules", async () => {
  const { meterProvider, scrape } = prometheus();
  const current = {
    rules: [{ ...rule, key: "global", adaptive: { curve: () => 0.5 } }],
    degradation: { levels: [{ above: 0.8 }] },
  };
  const policy = { current, isLive: true };
  const limiter = createHttpLimiter(instrument({ policy }, { meterProvider }));
  await limiter.check(new FakeExchange());
  expect(await scrape()).toEqual(
    expect.arrayContaining([
      'headgate_adaptive_multiplier{rule="api"} 0.5',
      "headgate_degradation_level 1",
    ]),
  );
  policy.current = { ...current };
  expect((await limiter.check(new FakeExchange())).action).toBe("refuse");
});

test("times the shared store and counts its failures", async () => {
  const { meterProvider, scrape } = prometheus();
  const redis = await startRedis();
  const store = redisStore({ url: redis.url, timeout: "2s", logger: { warn() {} } });
  onTestFinished(() => store.close());
  const limiter = createLimiter(instrument({ ...rule, store }, { meterProvider }));
  await limiter.consume("a");
  await redis.stop();
  await limiter.consume("b");
  expect(await scrape()).toEqual(
    expect.arrayContaining(["headgate_store_duration_count 2", "headgate_store_failures_total 1"]),
  );
});

test("reports to a global provider that is registered after the first decision", async () => {
  const limiter = createLimiter(instrument(rule));
  await limiter.consume("a");
  const { meterProvider, scrape } = prometheus();
  metrics.setGlobalMeterProvider(meterProvider);
  onTestFinished(() => metrics.disable());
  await limiter.consume("a");
  expect(await scrape()).toContain("headgate_keys 1");
});

test("a meter in place of its provider throws at start-up", () => {
  const meterProvider = metrics.getMeter("app");
  expect(() => instrument(rule, { meterProvider })).toThrow("Give the SDK's MeterProvider");
});

test("a broken provider fails no decision, and is logged once", async () => {
  const logger = { warn: vi.fn() };
  const meterProvider = {
    getMeter() {
      throw new Error("broken");
    },
  };
  const limiter = createLimiter(instrument({ ...rule, logger }, { meterProvider }));
  expect([limiter.consumeSync("a").allowed, limiter.consumeSync("a").allowed]).toEqual([
    true,
    true,
  ]);
  expect(logger.warn).toHaveBeenCalledOnce();
});
