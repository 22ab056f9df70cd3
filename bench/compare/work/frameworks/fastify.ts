import type { Server } from "node:http";
import peer from "@fastify/rate-limit";
import Fastify from "fastify";
import { rateLimit } from "headgate/fastify";
import { WINDOW_MS } from "../clients.js";
import { type AppSetup, FLOOR_HEADERS, FLOOR_REFUSAL, GREETING, HOST } from "./app.js";

export async function listen({ guard, limit, isRefused }: AppSetup): Promise<Server> {
  const app = Fastify({ trustProxy: HOST });
  if (guard === "Headgate") await app.register(rateLimit, { limit, window: WINDOW_MS });
  if (guard === "peer") await app.register(peer, { max: limit, timeWindow: WINDOW_MS });
  if (guard === "floor") {
    app.addHook("onRequest", (_request, reply, done) => {
      for (const [name, value] of FLOOR_HEADERS) reply.header(name, value);
      if (isRefused) reply.code(429).send(FLOOR_REFUSAL);
      else done();
    });
  }
  app.get("/hello", (_request, reply) => {
    reply.send(GREETING);
  });
  await app.listen({ port: 0, host: HOST });
  return app.server;
}
