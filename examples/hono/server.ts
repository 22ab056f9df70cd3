// Hono, through the adapter beside this file.
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { listen } from "../support/listen.js";
import { type Env, rateLimit } from "./rate-limit.js";

const app = new Hono<Env>();
app.use(rateLimit({ limit: 5, window: "10m" }));
app.get("/", (c) => c.json({ remaining: c.get("rateLimit").remaining }));

listen(getRequestListener(app.fetch), (url) => `Try: curl -i '${url}/?try=[1-6]'`);
