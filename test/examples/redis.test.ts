import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { startExample } from "../support/example.js";
import { startRedis } from "../support/redis-server.js";
import { statuses } from "./statuses.js";

test("two processes share one quota, and go on limiting without Redis", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const start = async () =>
    request((await startExample("examples/redis/server.ts", { REDIS_URL: redis.url })).url);
  const [first, second] = [await start(), await start()];

  await first.get("/").expect(200, { remaining: 4, storeDown: false });
  await second.get("/").expect(200, { remaining: 3, storeDown: false });
  await first.get("/").expect(200, { remaining: 2, storeDown: false });
  await second.get("/").expect(200, { remaining: 1, storeDown: false });

  await redis.kill();
  expect((await second.get("/").expect(200)).body.storeDown).toBe(true);
  await statuses(4, () => second.get("/"));
  await second.get("/").expect(429);
});
