import { once } from "node:events";
import type { Server } from "node:http";
import { rateLimit } from "headgate/koa";
import Koa from "koa";
import peer from "koa-ratelimit";
import { WINDOW_MS } from "../clients.js";
import { type AppSetup, FLOOR_HEADERS, FLOOR_REFUSAL, GREETING, HOST } from "./app.js";

export async function listen({ guard, limit, isRefused }: AppSetup): Promise<Server> {
  const app = new Koa({ proxy: true, maxIpsCount: 1 });
  if (guard === "Headgate") app.use(rateLimit({ limit, window: WINDOW_MS }));
  if (guard === "peer") {
    app.use(peer({ driver: "memory", db: new Map(), max: limit, duration: WINDOW_MS }));
  }
  if (guard === "floor") {
    app.use((ctx, next) => {
      for (const [name, value] of FLOOR_HEADERS) ctx.set(name, value);
      if (!isRefused) return next();
      ctx.status = 429;
      ctx.body = FLOOR_REFUSAL;
    });
  }
  app.use((ctx) => {
    ctx.body = GREETING;
  });
  const server = app.listen(0, HOST);
  await once(server, "listening");
  return server;
}
