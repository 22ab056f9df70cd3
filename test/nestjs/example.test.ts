import request from "supertest";
import { expect, it } from "vitest";
import { statuses } from "../examples/statuses.js";
import { startExample } from "../support/example.js";

it("the example limits the app, a handler and unknown URLs", async () => {
  const app = request((await startExample("examples/nestjs/server.ts")).url);
  expect(await statuses(3, () => app.post("/export"))).toEqual({ 200: 2, 429: 1 });
  await app.get("/").expect(200, { remaining: 2 });
  expect(await statuses(3, () => app.get("/nowhere"))).toEqual({ 404: 2, 429: 1 });
  await app.get("/health").expect(200);
});
