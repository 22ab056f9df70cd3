// Express: one limit for the whole app, and a stricter one on a route.
import express from "express";
import { rateLimit } from "headgate/express";
import { listen } from "../support/listen.js";

const app = express();

app.use(rateLimit({ name: "app", limit: 5, window: "10m", skip: "GET /health" }));

app.get("/", (req, res) => {
  res.json({ remaining: req.rateLimit?.remaining });
});
app.post("/export", rateLimit({ name: "export", limit: 2, window: "1h" }), (_req, res) => {
  res.json({ exported: true });
});
app.get("/health", (_req, res) => {
  res.json({ healthy: true });
});

listen(app, (url) => `Try: curl -i '${url}/?try=[1-6]'`);
