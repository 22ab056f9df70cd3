import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { memoryStore } from "@headgate/core";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { throttleStream } from "./throttle-stream.js";

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

const limit = 1_250_000;
const SLICE = limit / 50;
const data = randomBytes(2 * limit);

function* chunks(size: number) {
  for (let at = 0; at < data.length; at += size) yield data.subarray(at, at + size);
}

/** Sends `data`, and gives the time of each piece that arrived. */
async function send(throttle, chunkSize: number) {
  const pieces = [];
  const write = (piece, _encoding, done) => {
    pieces.push({ piece, at: Date.now() });
    done();
  };
  await pipeline(Readable.from(chunks(chunkSize)), throttle, new Writable({ write }));
  expect(Buffer.concat(pieces.map(({ piece }) => piece)).equals(data)).toBe(true);
  return pieces;
}

async function runAll(transfers) {
  const all = Promise.all(transfers);
  await vi.advanceTimersByTimeAsync(10_000);
  return all;
}

const expectEnd = (pieces, ideal) =>
  expect(Math.abs(pieces.at(-1).at / ideal - 1)).toBeLessThan(0.03);

it.each([100, 65_536, data.length])("holds 10 Mbit/s with chunks of %i bytes", async (size) => {
  const [pieces] = await runAll([send(throttleStream({ limit }), size)]);
  expectEnd(pieces, 2000);
  const perTenth = Array(21).fill(0);
  for (const { piece, at } of pieces) perTenth[Math.floor(at / 100)] += piece.length;
  expect(Math.max(...perTenth)).toBeLessThanOrEqual(limit / 10 + SLICE);
});

it("divides a shared budget evenly, and keeps another key's apart", async () => {
  const store = memoryStore();
  const start = (key) => send(throttleStream({ limit, store, key }), data.length);
  const [other, ...sharing] = await runAll(["b", "a", "a", "a"].map(start));
  expectEnd(other, 2000);
  for (const pieces of sharing) expectEnd(pieces, 6000);
});

it("stops for a stalled reader, and does not rush when it reads again", async () => {
  const throttle = throttleStream({ limit });
  expect(throttle.write(data)).toBe(false);
  await vi.advanceTimersByTimeAsync(5000);
  const most = throttle.readableHighWaterMark + SLICE;
  expect(throttle.readableLength).toBeLessThanOrEqual(most);
  let bytes = 0;
  throttle.on("data", (piece) => (bytes += piece.length));
  await vi.advanceTimersByTimeAsync(1000);
  expect(bytes).toBeGreaterThanOrEqual(limit);
  expect(bytes).toBeLessThanOrEqual(limit + most + SLICE);
});

it("counts text in bytes, down to one at a time", async () => {
  const times = [];
  throttleStream({ limit: 2 })
    .on("data", () => times.push(Date.now()))
    .end("é€");
  await vi.advanceTimersByTimeAsync(5000);
  expect(times).toEqual([0, 500, 1000, 1500, 2000]);
});

it("leaves no timer when destroyed", async () => {
  const throttle = throttleStream({ limit: 1 }).resume();
  throttle.write(data);
  await vi.advanceTimersByTimeAsync(100);
  expect(vi.getTimerCount()).toBeGreaterThan(0);
  await once(throttle.destroy(), "close");
  expect(vi.getTimerCount()).toBe(0);
});

it("passes everything at once with no limit", async () => {
  const [pieces] = await runAll([send(throttleStream({ limit: Infinity }), data.length)]);
  expect(pieces.map(({ at }) => at)).toEqual([0]);
});

it.each([
  [{ limit: 0 }, "limit is 0"],
  [{ limit, rate: 5 }, "rate is 5"],
  [{ limit, key: "a" }, "store is missing"],
  [{ limit, store: memoryStore(), key: undefined }, "key is missing"],
])("names the wrong option in case %#", (options, message) => {
  expect(() => throttleStream(options)).toThrow(message);
});
