import { createHttpLimiter, memoryStore } from "headgate";
import { redisStore } from "headgate/redis";
import { expect, onTestFinished, test } from "vitest";
import { startRedis } from "../support/redis-server.js";
import { FakeExchange } from "./fake-exchange.js";

const levels = [
  { above: 0.9, disableFeatures: ["feed"], serveFromCache: true, cacheTtl: "5m" },
  { above: 0.8, disableFeatures: ["autocomplete"], pageSize: 0.5 },
];
const site = { name: "site", key: "global", limit: 100, window: "1s" };

/** Sends each second's requests evenly, and gives the levels seen in that second. */
function timeline(rates, rule = {}) {
  let now = 1_800_000_000_000;
  const store = memoryStore({ clock: () => now });
  const limiter = createHttpLimiter({ ...site, ...rule, store, degradation: { levels } });
  return rates.map((rate) => {
    const seen = new Set();
    for (let i = 0; i < rate; i++, now += 1000 / rate) {
      const exchange = new FakeExchange();
      limiter.check(exchange);
      seen.add(exchange.info.degradation.level);
    }
    return [...seen].join("");
  });
}

test("levels follow the admitted rate, although a token bucket under its rate stays full", () => {
  const seen = timeline([50, 50, 85, 85, 95, 95]);
  expect([seen[1], seen[3], seen[5]]).toEqual(["0", "1", "2"]);
});

test("a rate that wavers around a threshold does not flap", () => {
  const wavering = Array.from({ length: 30 }, (_, second) => (second % 7 === 0 ? 83 : 78));
  expect(new Set(timeline([83, 83, ...wavering]).slice(1))).toEqual(new Set(["1"]));
});

test("service is whole again some five seconds after the load falls", () => {
  const seen = timeline([95, 95, 10, 10, 10, 10, 10, 10, 10]);
  expect([seen[5], seen[8]]).toEqual(["2", "0"]);
});

test("utilization is cost, and of the limit in force", () => {
  expect(timeline([17, 17], { cost: 5 })[1]).toBe("1");
  expect(timeline([43, 43], { adaptive: { curve: () => 0.5 } })[1]).toBe("1");
});

test("a concurrency rule's utilization is the share of its slots in use", () => {
  const limiter = createHttpLimiter({
    key: "global",
    algorithm: "concurrency",
    limit: 10,
    degradation: { levels },
  });
  const open = Array.from({ length: 10 }, () => new FakeExchange());
  for (const exchange of open) limiter.check(exchange);
  expect(open.map((each) => each.info.degradation.level).join("")).toBe("0000000012");
  for (const exchange of open) exchange.end();
});

test("processes on one Redis agree, and the levels passed add up", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const [busy, quiet] = [1, 2].map(() => {
    const store = redisStore({ url: redis.url, timeout: "20s", clock: () => 1_800_000_000_000 });
    onTestFinished(() => store.close());
    return createHttpLimiter({ ...site, store, degradation: { levels } });
  });
  for (let i = 0; i < 90; i++) await busy.check(new FakeExchange());
  const exchange = new FakeExchange();
  await quiet.check(exchange);
  expect(exchange.info.rules.map((each) => each.rule)).toEqual(["site"]);
  expect(exchange.info.degradation).toEqual({
    level: 2,
    disabledFeatures: ["autocomplete", "feed"],
    pageSize: 0.5,
    serveFromCache: true,
    cacheTtlMs: 300_000,
    responseMode: "full",
    rejectNewConnections: false,
  });
});

test.each([
  [{ key: "ip", degradation: { levels } }, /needs a rule with key: "global"/],
  [{ degradation: { levels, rule: "sight" } }, /degradation\.rule is "sight"/],
  [{ degradation: { levels: [{ above: 0.8, cacheTtl: 300 }] } }, /cacheTtl is 300.*"300s"/],
  [{ degradation: { routes: [{ match: [], fallbacks: [] }] } }, /match is .*Give a path/],
  [{ degradation: { levels: [{ above: 80 }] } }, /levels\[0\]\.above is 80\. Use a share/],
  [
    { degradation: { routes: [{ match: "/a", fallbacks: ["cache"] }] } },
    /is "cache". The app supplies no/,
  ],
  [{ degradation: { routes: [{ match: "/a", fallbacks: ["toString"] }] } }, /The app supplies no/],
])("case %#: wrong options throw at start-up", (options, message) => {
  expect(() => createHttpLimiter({ ...site, ...options })).toThrow(message);
});
