// One process of a fleet: on "go", makes its calls through the budget that all share.
import { once } from "node:events";
import { createLimiter } from "headgate";
import { createFetch } from "headgate/client";
import { redisStore } from "headgate/redis";

const [redisUrl, apiUrl, calls] = process.argv.slice(2);
const store = redisStore({ url: redisUrl, timeout: "20s" });
const limiter = createLimiter({
  name: "partner",
  algorithm: "leaky-bucket",
  limit: 10,
  window: "1s",
  store,
});
const politeFetch = createFetch({ limiter });

await limiter.peek("connect");
await fetch(`${apiUrl}warm-up`);
process.send("ready");
await once(process, "message");
await Promise.all(Array.from({ length: Number(calls) }, () => politeFetch(apiUrl)));
await store.close();
process.disconnect();
