// Koa: one limit for the whole app, and a stricter one on a route.
import Router from "@koa/router";
import { rateLimit } from "headgate/koa";
import Koa from "koa";
import { listen } from "../support/listen.js";

const router = new Router();

router.get("/", (ctx) => {
  ctx.body = { remaining: ctx.state.rateLimit?.remaining };
});
router.post("/export", rateLimit({ name: "export", limit: 2, window: "1h" }), (ctx) => {
  ctx.body = { exported: true };
});
router.get("/health", (ctx) => {
  ctx.body = { healthy: true };
});

const app = new Koa();
app.use(rateLimit({ name: "app", limit: 5, window: "10m", skip: "GET /health" }));
app.use(router.routes());

listen(app.callback(), (url) => `Try: curl -i '${url}/?try=[1-6]'`);
