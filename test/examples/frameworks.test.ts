import request from "supertest";
import { expect, test } from "vitest";
import { startExample } from "../support/example.js";
import { statuses } from "./statuses.js";

test.each(["express", "koa", "fastify"])("%s limits the app and a route", async (framework) => {
  const app = request((await startExample(`examples/${framework}/server.ts`)).url);

  await app.post("/export").expect(200);
  await app.post("/export").expect(200);
  expect((await app.post("/export").expect(429)).body.error.rule).toBe("export");

  // The refused export cost nothing.
  await app.get("/").expect(200, { remaining: 2 });
  expect(await statuses(4, () => app.get("/"))).toEqual({ 200: 2, 429: 2 });
  expect((await app.get("/nowhere").expect(429)).body.error.rule).toBe("app");
  await app.get("/health").expect(200);
});
