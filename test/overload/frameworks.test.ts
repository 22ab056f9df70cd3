import express from "express";
import { memoryStore } from "headgate";
import { rateLimit } from "headgate/express";
import request from "supertest";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { drivers } from "../adapters/drivers/index.js";

describe.each(drivers)("$name", (driver) => {
  async function start(options, status = 200) {
    const handle = (_request, info) => ({ status, body: { degradation: info?.degradation } });
    const store = memoryStore({ clock: () => 1_800_000_000_000 });
    const app = await driver.start({
      limiters: [{ name: "site", key: "global", limit: 10, window: "1m", store, ...options }],
      authenticate: (native) => (driver.header(native, "x-user") ? { sub: "alice" } : undefined),
      routes: ["/search", "/other"].map((path) => ({ method: "GET", path, handle })),
    });
    onTestFinished(() => app.close());
    return (path = "/search") => request(app.server).get(path);
  }

  test("an adaptive rule measures real responses", async () => {
    const get = await start({ limit: 10_000, adaptive: true }, 500);
    for (let i = 0; i < 20; i++) await get();
    const limit = async () => Number((await get()).headers["x-ratelimit-limit"]);
    await expect.poll(limit, { timeout: 20_000 }).toBeLessThanOrEqual(5000);
  });

  test("handlers see the level, and a degraded answer is marked and kept from caches", async () => {
    const get = await start({ degradation: { levels: [{ above: 0.1, pageSize: 0.5 }] } });
    const [whole, degraded] = [await get(), await get()];
    expect(whole.body.degradation).toMatchObject({ level: 0, pageSize: 1 });
    expect(whole.headers["x-degraded-mode"]).toBeUndefined();
    expect(degraded.body.degradation).toMatchObject({ level: 1, pageSize: 0.5 });
    expect(degraded.headers).toMatchObject({
      "x-degraded-mode": "true",
      "cache-control": "no-store",
    });
  });

  test("anonymous requests are shed with a 503 and spend nothing, while users are served", async () => {
    const get = await start({
      degradation: { levels: [{ above: 0.1, rejectNewConnections: true }] },
    });
    await get().expect(200);
    const shed = await get()
      .expect(503)
      .expect("Retry-After", "5")
      .expect("X-Degraded-Mode", "true");
    expect(shed.body.error.code).toBe("SERVICE_OVERLOADED");
    await get().set("x-user", "1").expect(200).expect("X-RateLimit-Remaining", "8");
  });

  test("a refused route tries its fallbacks in order, and ends in a 503", async () => {
    const logger = { warn: vi.fn() };
    const fallbacks = {
      broken: vi.fn().mockRejectedValue(new Error("cache down")),
      empty: () => undefined,
      popular: vi.fn().mockResolvedValueOnce({ results: ["popular"] }),
    };
    const routes = [
      { match: "/search", fallbacks: [...Object.keys(fallbacks), "return_503_with_retry"] },
    ];
    const get = await start({ limit: 1, logger, fallbacks, degradation: { routes } });
    await get().expect(200);
    expect(fallbacks.broken).not.toHaveBeenCalled();

    const served = await get().expect(200, { results: ["popular"] });
    expect(served.headers).toMatchObject({
      "x-degraded-mode": "true",
      "cache-control": "no-store",
    });
    expect(served.headers["retry-after"]).toBeUndefined();
    await get().expect(503).expect("Retry-After", "60");
    await get("/other").expect(429);
    expect(logger.warn.mock.calls).toEqual([[expect.stringContaining("cache down")]]);
  });
});

test("a handler cannot make a degraded answer cacheable", async () => {
  const app = express()
    .use(
      rateLimit({
        key: "global",
        limit: 2,
        window: "1h",
        degradation: { levels: [{ above: 0.1 }] },
      }),
    )
    .get("/", (_req, res) => {
      res.set({ "Cache-Control": "public, max-age=600", "Surrogate-Control": "max-age=600" }).end();
    });
  const { headers } = await request(app).get("/");
  expect([headers["cache-control"], headers["surrogate-control"]]).toEqual(["no-store", undefined]);
});
