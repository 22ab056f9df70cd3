import express from "express";
import { rateLimit } from "headgate/express";
import { loadPolicy } from "headgate/policy";
import { Redis } from "ioredis";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startRedis } from "../support/redis-server.js";
import { shouldRateLimit } from "./envoy-client.js";
import { startServe } from "./serve-process.js";
import {
  CLIENT,
  checker,
  gateway,
  PATIENTLY,
  rule,
  serve,
  statuses,
  writePolicy,
} from "./support.js";

describe("a policy that cannot work at a gateway", () => {
  test.each([
    [{ count: "failures" }, "never sees the response"],
    [{ algorithm: "concurrency" }, "never sees a request end"],
    [{ adaptive: true }, "health"],
    [{ identify_by: "route" }, "under match"],
    [{ identify_by: "user" }, "HEADGATE_JWT_SECRET"],
    [{ identify_by: ["ip", "jwt:org"] }, "HEADGATE_JWT_SECRET"],
    [{ when: "authenticated" }, "HEADGATE_JWT_SECRET"],
  ])("names the rule with %j, and its line", async (options, cause) => {
    await expect(gateway([rule(1), rule(1, { name: "second", ...options })])).rejects.toThrow(
      new RegExp(`policy.json:9:3: Rule "second" .*${cause}`),
    );
  });

  test("names each flag and fallback that needs an app", async () => {
    const degradation = {
      triggers: [
        { condition: "rate_limit_utilization > 70%", actions: [{ disable_feature: "a" }] },
      ],
      fallbacks: [{ endpoint: "/a", fallback: ["cached", "return_503_with_retry"] }],
    };
    await expect(gateway([rule(9, { identify_by: "global" })], { degradation })).rejects.toThrow(
      /trigger at 70% sets flags.*\n.*fallback "cached" is a function of the app[^\n]*$/,
    );
  });

  test("is not one whose keys are listed, or whose routes are", async () => {
    const listing = { name: "key", identify_by: "header:x-key", overrides: { partner: 9 } };
    const routed = { name: "route", identify_by: "route", match: "/a", count: "all" };
    const { check } = await gateway([
      rule(0, { when: "authenticated" }),
      rule(9, listing),
      rule(9, routed),
    ]);
    expect(await statuses(2, (i) => check({ "x-key": ["other", "partner"][i] }))).toEqual([
      200, 429,
    ]);
  });
});

test("a reload keeps usage, and one that cannot work keeps the last good policy", async () => {
  const { check, policy, log } = await gateway([rule(1)]);
  expect(await statuses(2, () => check())).toEqual([200, 429]);

  writePolicy([rule(50, { count: "failures" })], {}, policy);
  await vi.waitFor(() => expect(log.join()).toMatch(/last good policy.*Rule "ip"/s), PATIENTLY);
  expect(log.join()).not.toContain("Reloaded");
  expect((await check()).status).toBe(429);

  writePolicy([rule(2), rule(9, { name: "key", identify_by: "header:x-key" })], {}, policy);
  await vi.waitFor(() => expect(log.join()).toContain("Reloaded"), PATIENTLY);
  expect(await statuses(2, () => check())).toEqual([200, 429]);
  expect((await check({ "x-key": ["a", "b"] })).status).toBe(400);
});

describe("on Redis", () => {
  async function redis() {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    return server;
  }

  test("two instances and an Express app enforce one quota exactly", async () => {
    const store = { url: (await redis()).url, timeout: "20s" };
    const file = writePolicy([rule(100)], { store, trust_proxy: 1 });
    const args = ["--policy", file, "--port", "0", "--grpc-port", "0"];
    const [one, two] = await Promise.all([startServe(args), startServe(args)]);
    const policy = loadPolicy(file);
    onTestFinished(() => policy.close());
    const app = await serve(express().use(rateLimit({ policy }), (_req, res) => res.end()));

    const overHttp = [one.url, two.url, app].map(checker).map((check) => async () => {
      const { status, headers } = await check();
      return { isAdmitted: status === 200, isRefused: status === 429, headers };
    });
    const overGrpc = async () => {
      const { code, headers } = await shouldRateLimit(two.grpc, [
        { entries: { remote_address: CLIENT } },
      ]);
      return { isAdmitted: code === "OK", isRefused: code === "OVER_LIMIT", headers };
    };
    const doors = [...overHttp, overGrpc];
    const first = await Promise.all(doors.map((door) => door()));
    const rest = await Promise.all(Array.from({ length: 296 }, (_, i) => doors[i % 4]()));

    const admitted = [...first, ...rest].filter((each) => each.isAdmitted);
    const left = admitted.map(({ headers }) => Number(headers["x-ratelimit-remaining"]));
    expect(left.sort((a, b) => a - b)).toEqual([...Array(100).keys()]);
    expect(rest.filter((each) => each.isRefused)).toHaveLength(200);
  });

  test("the redis option replaces only the URL, and an outage is limited locally", async () => {
    const [written, given] = await Promise.all([redis(), redis()]);
    const store = { url: written.url, prefix: "shop:", timeout: "3s" };
    const { check, url } = await gateway([rule(2)], { store }, { redis: given.url });
    await check();
    const client = new Redis(given.url);
    expect(await client.keys("*")).toContainEqual(expect.stringMatching(/^shop:/));
    client.disconnect();

    await given.kill();
    expect((await statuses(3, () => check())).at(-1)).toBe(429);
    expect((await fetch(`${url}/healthz`)).status).toBe(200);
  });
});
