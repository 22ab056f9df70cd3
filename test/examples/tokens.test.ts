import request from "supertest";
import { expect, test } from "vitest";
import { startExample } from "../support/example.js";

async function start() {
  const { url } = await startExample("examples/tokens/server.ts");
  return (maxTokens: unknown) =>
    request(url).post("/complete").send({ prompt: "one two three", maxTokens });
}

test("reserves the most that a request could use, and keeps only what it used", async () => {
  const complete = await start();
  const { headers, body } = await complete(600).expect(200);
  expect(headers["x-ratelimit-remaining"]).toBe("397");
  expect(body).toEqual({ text: "three two one", tokensUsed: 6, remaining: 994 });

  expect((await complete(600).expect(200)).body.remaining).toBe(988);
  await complete(986).expect(429);
  expect((await complete(985).expect(200)).body.remaining).toBe(982);
});

test("a request that is wrong, or can never fit, spends nothing", async () => {
  const complete = await start();
  for (const maxTokens of [-1, 1.5, "10", undefined]) await complete(maxTokens).expect(400);
  expect((await complete(2000).expect(429)).body.error.retryAfter).toBeNull();
  expect((await complete(1).expect(200)).body.remaining).toBe(996);
});
