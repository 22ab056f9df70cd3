import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { createLimiter } from "headgate";
import { localSync, redisStore } from "headgate/redis";
import { expect, it, onTestFinished, vi } from "vitest";
import { clientForTest, limiterForTest, scriptRuns, serverForTest } from "../redis/harness.js";
import { startRedis } from "../support/redis-server.js";
import { offer } from "./shared-store.js";

it.each([
  ["local", true],
  ["refuse", false],
] as const)("follows whenDown: %j in an outage, and recovers", async (whenDown, allowed) => {
  const server = await startRedis();
  const redis = redisStore({ url: server.url, whenDown });
  const store = localSync(redis, { interval: "50ms" });
  onTestFinished(async () => {
    await store.close();
    await redis.close();
    await server.stop();
  });
  const logger = { warn: vi.fn() };
  const limiter = createLimiter({ limit: 1_000_000, window: "1h", store, logger });
  const becomes = (expected: object) =>
    vi.waitFor(
      async () => {
        await offer(limiter, 100);
        expect(await limiter.consume("hot")).toMatchObject(expected);
      },
      { timeout: 20_000, interval: 10 },
    );
  await becomes({ allowed: true, storeDown: false });
  await server.kill();
  await becomes({ allowed, storeDown: true });
  expect(logger.warn).toHaveBeenCalled();
  await server.start();
  await becomes({ allowed: true, storeDown: false });
});

it("refuses a flood against a leased rule and an exact one with about a call a second", async () => {
  const client = clientForTest((await serverForTest()).url);
  const rules = [
    { name: "tenant", limit: 2000, window: "1000d" },
    { name: "user", limit: 100, window: "1000d" },
  ];
  const store = localSync(limiterForTest({ client }, { rules }).store, { interval: "1m" });
  const limiter = createLimiter({ rules, store });
  await offer(limiter, 2100, { tenant: "hot" });
  const [before, start] = [await scriptRuns(client), performance.now()];
  expect(await offer(limiter, 1000)).toBe(0);
  const runs = (await scriptRuns(client)) - before;
  expect(runs).toBeLessThanOrEqual(2 + (performance.now() - start) / 900);
  await store.close();
});

it("lets a process that holds a lease end without close", async () => {
  const program = `
    import { createLimiter, memoryStore } from "headgate";
    import { localSync } from "headgate/redis";
    const store = localSync(memoryStore(), { interval: "1m" });
    const limiter = createLimiter({ limit: 10000, window: "1h", store });
    for (let i = 0; i < 1000; i++) await limiter.consume("hot");
    console.log(String(store.size));`;
  const args = ["--import", "tsx", "--input-type=module", "--eval", program];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 50_000 });
  expect(stdout).toBe("1\n");
});
