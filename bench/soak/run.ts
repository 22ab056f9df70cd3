// Mixed load with changing keys, policy reloads and Redis restarts, watching the heap.
// Usage: node --expose-gc --import tsx bench/soak/run.ts [minutes]
import { once } from "node:events";
import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { memoryStore } from "headgate";
import { rateLimit } from "headgate/express";
import { loadPolicy } from "headgate/policy";
import { localSync, redisStore } from "headgate/redis";
import { startRedis } from "../../test/support/redis-server.js";

const MINUTES = Number(process.argv[2] ?? 10);
const CLIENTS = 32;
const ROUTES = ["GET /", "GET /search", "POST /login", "GET /slow", "GET /missing"];

const redis = await startRedis();
const folder = mkdtempSync(join(tmpdir(), "headgate-soak-"));
const file = join(folder, "policy.json");
const counts: Record<string, number> = {};
const count = (what: string): void => {
  counts[what] = (counts[what] ?? 0) + 1;
};

function writePolicy(edition: number): void {
  const rate_limits = [
    { scope: "global", limit: 5000 + edition, window: "1s", adaptive: true },
    { scope: "ip", limit: 20 + (edition % 5), window: "10s", algorithm: "sliding-log" },
    { scope: "api_key", identify_by: "header:x-api-key", limit: 3, window: "10s" },
    {
      scope: "endpoint",
      match: "POST /login",
      identify_by: "source_ip",
      count: "failures",
      limit: 2,
      window: "10s",
      block_for: "20s",
    },
    {
      scope: "endpoint",
      match: "GET /slow",
      identify_by: "source_ip",
      algorithm: "concurrency",
      limit: 2,
    },
  ];
  writeFileSync(
    `${file}.new`,
    JSON.stringify({ store: { url: redis.url }, trust_proxy: 1, rate_limits }),
  );
  renameSync(`${file}.new`, file);
}

writePolicy(0);
const logger = {
  warn: (text: string) => count(/\[([\w-]+)\]$/.exec(text)?.[1] ?? text),
  info: () => count("notices"),
};
const policy = loadPolicy(file, { watch: true, logger });
const shared = redisStore({ url: redis.url, prefix: "synced:", logger });
const synced = localSync(shared);
const server = express()
  .use(rateLimit({ key: "global", limit: 100_000, window: "1s", store: synced }))
  .use(
    rateLimit({
      limit: 1000,
      window: "1h",
      trustProxy: 1,
      store: memoryStore({ maxKeys: 10_000 }),
    }),
  )
  .use(rateLimit({ policy, logger }))
  .post("/login", (_req, res) => void res.status(401).end())
  .get("/slow", (_req, res) => void setTimeout(() => res.end(), 50))
  .get(["/", "/search"], (_req, res) => void res.end())
  .listen(0, "127.0.0.1");
await once(server, "listening");

const { port } = server.address() as AddressInfo;
const agent = new Agent({ keepAlive: true });
let sent = 0;

/** Two in three come from a client never seen before, and some hang up. */
function send(): Promise<void> {
  const n = sent++;
  const client = n % 3 === 0 ? n % 50 : n;
  const [method, path] = ROUTES[n % ROUTES.length].split(" ");
  const headers = {
    "x-forwarded-for": `2001:db8:${(client >> 8).toString(16)}:${(client & 255).toString(16)}00::1`,
    "x-api-key": `key-${client >> 1}`,
  };
  return new Promise((resolve) => {
    const options = { host: "127.0.0.1", port, agent, method, path, headers };
    const call = request(options, (response) => count(`${response.resume().statusCode}`));
    call
      .on("error", () => count("hung up"))
      .on("close", resolve)
      .end();
    if (n % 35 === 3) setTimeout(() => call.destroy(), 20);
  });
}

const end = Date.now() + MINUTES * 60_000;
async function every(milliseconds: number, work: (round: number) => unknown): Promise<void> {
  for (let round = 1; Date.now() + milliseconds <= end + 1000; round++) {
    await sleep(milliseconds);
    await work(round);
  }
}

await Promise.all([
  ...Array.from({ length: CLIENTS }, () => every(20, send)),
  every(3000, writePolicy),
  every(25_000, async () => {
    await redis.kill();
    await sleep(5000);
    await redis.start();
    count("restarts");
  }),
  every(60_000, (minute) => {
    (globalThis.gc as () => void)();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    console.log(
      `minute ${minute}: ${((heapUsed + arrayBuffers) / 1e6).toFixed(1)} MB after ${sent} requests`,
    );
  }),
]);
console.log(counts);

agent.destroy();
server.close();
await Promise.all([policy.close(), synced.close()]);
await shared.close();
await redis.stop();
rmSync(folder, { recursive: true });
