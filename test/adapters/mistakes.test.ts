import express from "express";
import Fastify from "fastify";
import forExpress from "headgate/express";
import forFastify from "headgate/fastify";
import forKoa from "headgate/koa";
import { RateLimit } from "headgate/nestjs";
import Koa from "koa";
import request from "supertest";
import { expect, it, vi } from "vitest";

const ONE = { limit: 1, window: "1h" };

it("names the right import when Koa's limiter is in Express", async () => {
  const app = express()
    .use(forKoa(ONE))
    .use((error, _req, res, _next) => res.status(500).send(error.message));
  await request(app)
    .get("/")
    .expect(500, /"headgate\/express"/);
});

it("names the right import when Express's limiter is in Koa", async () => {
  const onError = vi.fn();
  await request(new Koa().use(forExpress(ONE)).on("error", onError).callback())
    .get("/")
    .expect(500);
  expect(onError.mock.calls[0][0].message).toContain('"headgate/koa"');
});

it("lets Fastify register a dynamic import, and says not to call the plugin", async () => {
  const app = Fastify().register(import("headgate/fastify"), ONE);
  const statuses = [(await app.inject("/")).statusCode, (await app.inject("/")).statusCode];
  expect(statuses).toEqual([404, 429]);
  await expect(forFastify(ONE)).rejects.toThrow("app.register(rateLimit, options)");
});

it("throws for Nest's decorator without its parentheses", () => {
  expect(() => RateLimit(class Orders {})).toThrow("with one object of options");
  expect(() => RateLimit({}, "list", {})).toThrow("with one object of options");
});
