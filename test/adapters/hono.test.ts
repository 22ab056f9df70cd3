import request from "supertest";
import { it } from "vitest";
import { startExample } from "../support/example.js";

it("runs the Hono example", async () => {
  const app = request((await startExample("examples/hono/server.ts")).url);
  for (const remaining of [4, 3, 2, 1, 0]) await app.get("/").expect(200, { remaining });
  await app.get("/").expect(429).expect("retry-after", /^\d+$/);
});
