import { randomUUID } from "node:crypto";
import { redisStore } from "headgate/redis";
import { Redis } from "ioredis";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { type RedisServer, startRedis } from "../support/redis-server.js";
import { inMemory, type OpenStore, serve } from "./app.js";
import type { AppSpec, Options } from "./driver.js";
import { drivers } from "./drivers/index.js";

/** Every driver on every store. Runs a Redis server for the test file that calls it. */
export function driversOnStores() {
  let server: RedisServer;
  let client: Redis;
  beforeAll(async () => {
    server = await startRedis();
    client = new Redis(server.url);
  });
  afterAll(async () => {
    client.disconnect();
    await server.stop();
  });

  const inRedis: OpenStore = (clock) => {
    const store = redisStore({ client, clock, prefix: `${randomUUID()}:`, timeout: "30s" });
    onTestFinished(() => store.close());
    return store;
  };

  return drivers.flatMap((driver) =>
    Object.entries({ memory: inMemory, Redis: inRedis }).map(([store, openStore]) => ({
      name: `${driver.name} on ${store}`,
      driver,
      start: (limiters: Options | Options[], spec?: Partial<AppSpec>) =>
        serve(driver, limiters, spec, openStore),
    })),
  );
}
