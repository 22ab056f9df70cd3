import { once } from "node:events";
import { connect } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import express from "express";
import { rateLimit } from "headgate/express";
import request from "supertest";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";

// Real sockets, but the time that the limiter measures moves only when a test moves it.
beforeEach(() => void vi.useFakeTimers({ toFake: ["performance"] }));
afterEach(() => void vi.useRealTimers());

const CLIENTS = 25;
const UPLOAD = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n.";

/** Starts an app, and has each client send it `text`. The test ends the responses in `held`. */
async function start(text: string) {
  const held = [];
  const seen = { arrived: 0, health: undefined };
  const curve = (health) => {
    seen.health = health;
    return 1;
  };
  const server = express()
    .use(rateLimit({ limit: 1000, window: "1h", adaptive: { curve } }))
    .use((_req, _res, next) => next(void seen.arrived++))
    .get("/probe", (_req, res) => void res.end())
    .use(express.raw({ type: () => true }), (_req, res) => void held.push(res))
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const sockets = Array.from({ length: CLIENTS }, () =>
    connect(server.address().port, "127.0.0.1"),
  );
  for (const socket of sockets) socket.on("error", () => {}).write(text);
  await until(() => seen.arrived === CLIENTS);

  async function healthAfter(milliseconds: number) {
    vi.advanceTimersByTime(milliseconds);
    await request(server).get("/probe");
    return seen.health;
  }
  return { sockets, held, healthAfter };
}

// Not `vi.waitFor`, which moves a fake clock.
async function until(isMet: () => boolean) {
  do await nextTurn();
  while (!isMet());
  await nextTurn();
}

test("an upload is the app's work only once it has arrived", async () => {
  const { sockets, held, healthAfter } = await start(UPLOAD);
  expect(await healthAfter(3000)).toMatchObject({ queueDepth: 0 });
  for (const socket of sockets) socket.write(".");
  await until(() => held.length === CLIENTS);
  vi.advanceTimersByTime(200);
  for (const response of held) response.status(500).end();
  expect(await healthAfter(1000)).toMatchObject({ latencyP99: 200, errorRate: 25 / 26 });
});

test("a download is the app's work only until it starts", async () => {
  const { held, healthAfter } = await start("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
  vi.advanceTimersByTime(200);
  for (const response of held) response.write("the first part");
  expect(await healthAfter(3000)).toMatchObject({ latencyP99: 200, queueDepth: 0 });
  for (const response of held) response.end();
  expect(await healthAfter(1000)).toMatchObject({ latencyP99: 200, queueDepth: 0 });
});
