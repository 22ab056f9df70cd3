import express from "express";
import request from "supertest";
import { beforeEach, expect, test, vi } from "vitest";

// The warning is given once in a process, so each test loads the modules afresh.
beforeEach(() => void vi.resetModules());

async function warningsAfterThreeRequests(makeMiddleware) {
  const logger = { warn: vi.fn() };
  const modules = { ...(await import("headgate")), ...(await import("headgate/express")) };
  const app = express()
    .use(makeMiddleware(modules, { name: "api", limit: 5, window: "1m", logger }))
    .get("/", (_req, res) => void res.end());
  for (let i = 0; i < 3; i++) await request(app).get("/").expect(200);
  return logger.warn.mock.calls.flat();
}

const ONE_WARNING = [expect.stringMatching(/Create one at start-up.*\[limiter-per-request\]/)];

test("middleware made for each request is reported once, even after an await", async () => {
  const warnings = await warningsAfterThreeRequests(
    ({ rateLimit }, options) =>
      async (req, res, next) => {
        await new Promise(setImmediate);
        rateLimit(options)(req, res, next);
      },
  );
  expect(warnings).toEqual(ONE_WARNING);
});

test("so is createLimiter in a handler", async () => {
  const warnings = await warningsAfterThreeRequests(
    ({ createLimiter }, options) =>
      (_req, _res, next) => {
        createLimiter(options).consumeSync("alice");
        next();
      },
  );
  expect(warnings).toEqual(ONE_WARNING);
});

test("one made on first use, or many on one store, are not", async () => {
  const lazy = await warningsAfterThreeRequests(({ rateLimit }, options) => {
    const made = [];
    return (req, res, next) => {
      made[0] ??= rateLimit(options);
      made[0](req, res, next);
    };
  });
  const shared = await warningsAfterThreeRequests(({ rateLimit, memoryStore }, options) => {
    const store = memoryStore();
    return (req, res, next) => rateLimit({ ...options, store })(req, res, next);
  });
  expect([lazy, shared]).toEqual([[], []]);
});
