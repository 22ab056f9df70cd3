// Redis: every process that uses the same server shares one quota.
import express from "express";
import { rateLimit } from "headgate/express";
import { redisStore } from "headgate/redis";
import { listen } from "../support/listen.js";

const store = redisStore({
  url: process.env.REDIS_URL || "redis://127.0.0.1:6379",
  prefix: "headgate-example:",
});

const app = express();

app.use(rateLimit({ store, name: "app", limit: 5, window: "10m" }));

// While Redis is away, `storeDown` is true and each process goes on limiting by itself.
app.get("/", (req, res) => {
  res.json({ remaining: req.rateLimit?.remaining, storeDown: req.rateLimit?.storeDown });
});

listen(app, (url) => `Start a second copy on another PORT, and try on both: curl -i ${url}/`);
