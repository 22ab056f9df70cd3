import Router from "@koa/router";
import { type RateLimitOptions, rateLimit } from "headgate/koa";
import Koa3, { type Middleware } from "koa";
import mount from "koa-mount";
import Koa2 from "koa2";
import request from "supertest";
import { describe, expect, it } from "vitest";

const ONE = { limit: 1, window: "1h" };
const ok: Middleware = (ctx) => {
  ctx.body = "ok";
};

describe.each<[string, typeof Koa3]>([
  ["Koa 3", Koa3],
  ["Koa 2", Koa2],
])("%s", (_name, Koa) => {
  function clientOf(...middleware: Middleware[]) {
    const app = new Koa();
    app.silent = true;
    for (const each of middleware) app.use(each);
    return request(app.callback());
  }

  it("answers 500 for an error whose headers are a getter", async () => {
    const error = Object.defineProperty(new Error("no"), "headers", { get: () => ({}) });
    const failing = async () => Promise.reject(error);
    const app = new Koa().use(rateLimit(ONE)).use(failing);
    app.silent = true;
    await request(app.callback()).get("/").expect(500);
  });

  it("refuses through the setters that an app has put on its context", async () => {
    const app = new Koa().use(rateLimit({ ...ONE, limit: 0 }));
    Object.defineProperties(app.context, {
      status: {
        get() {
          return this.response.status;
        },
        set(status) {
          this.response.status = status;
          this.set("x-status", status);
        },
      },
      body: {
        get() {
          return this.response.body;
        },
        set(body) {
          this.response.body = `{"envelope":${body}}`;
        },
      },
    });
    const { body } = await request(app.callback()).get("/").expect("x-status", "429");
    expect(body.envelope.error.code).toBe("RATE_LIMIT_EXCEEDED");
  });

  it("lends the headers to an error, and does not leave them on it", async () => {
    const error = Object.assign(new Error("gone"), { status: 410, headers: { "x-own": "1" } });
    const client = clientOf(rateLimit({ ...ONE, match: "/counted" }), () => Promise.reject(error));
    await client.get("/counted").expect(410).expect("x-own", "1").expect("x-ratelimit-limit", "1");
    expect((await client.get("/other").expect(410)).headers["x-ratelimit-limit"]).toBeUndefined();
  });

  it("keeps the tightest headers when earlier middleware throws text", async () => {
    const failsLate: Middleware = (_ctx, next) => next().then(() => Promise.reject("text"));
    const client = clientOf(failsLate, rateLimit({ ...ONE, limit: 9 }), rateLimit(ONE), ok);
    await client.get("/").expect(500).expect("x-ratelimit-limit", "1");
  });

  it.each<[string, RateLimitOptions["onRefused"]]>([
    ["ctx.body", (ctx) => Object.assign(ctx, { body: "Slow down" })],
    ["ctx.throw", (ctx) => ctx.throw(429, "Slow down")],
  ])("lets onRefused answer with %s", async (_how, onRefused) => {
    const client = clientOf(rateLimit({ ...ONE, onRefused }), ok);
    await client.get("/").expect(200);
    await client
      .get("/")
      .expect(429, "Slow down")
      .expect("retry-after", "3600")
      .expect("content-type", /plain/);
  });

  it("matches the full path inside koa-mount", async () => {
    const client = clientOf(mount("/api", rateLimit({ ...ONE, match: "/api/login" })), ok);
    await client.get("/api/login").expect(200);
    await client.get("/api/login/").expect(429);
  });

  it("knows the route from router.use, and under koa-mount", async () => {
    const router = new Router().use(rateLimit({ ...ONE, key: "route" }));
    router.get("/a/:id", ok).get("/b/:id", ok);
    const client = clientOf(mount("/x", router.routes()), mount("/y", router.routes()));
    for (const path of ["/x/a", "/x/b", "/y/a"]) {
      await client.get(`${path}/1`).expect(200);
      await client.get(`${path}/2`).expect(429);
    }
  });

  it("reads the proxy header that the app names", async () => {
    const app = new Koa({ proxy: true, proxyIpHeader: "X-Client" });
    app.use(rateLimit({ ...ONE, logger: { warn() {} } })).use(ok);
    const from = (chain: string) => request(app.callback()).get("/").set("x-client", chain);
    await from("192.0.2.1").expect(200);
    await from("192.0.2.9, 192.0.2.1").expect(429);
    await from("192.0.2.2").expect(200);
  });
});
