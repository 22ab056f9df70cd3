import { afterEach, beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { circuitBreaker } from "./circuit-breaker.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const fail = () => Promise.reject(new Error("down"));
const OPEN = { code: "HEADGATE_CIRCUIT_OPEN" };

/** Runs a failure for each "x" and a success for each ".", and gives the state after. */
async function play(breaker, calls: string) {
  for (const call of calls) await breaker.run(call === "x" ? fail : () => 1).catch(() => {});
  return breaker.state;
}

async function readyToProbe(options = {}) {
  const breaker = circuitBreaker({ minimumCalls: 2, ...options });
  await play(breaker, "xx");
  vi.advanceTimersByTime(10_000);
  return breaker;
}

it.each([
  ["xxxxxxxxx", "closed"],
  ["......xxxx", "closed"],
  [".....xxxxx", "open"],
  ["xxxxx.....", "open"],
])("after %s is %s", async (calls, state) => {
  expect(await play(circuitBreaker(), calls)).toBe(state);
});

it.each([
  [28_000, "open"],
  [30_000, "closed"],
])("with nine failures %i ms old, a tenth leaves it %s", async (age, state) => {
  const breaker = circuitBreaker();
  await play(breaker, "xxxxxxxxx");
  vi.advanceTimersByTime(age);
  expect(await play(breaker, "x")).toBe(state);
});

it("makes no call while open, and says for how long", async () => {
  const breaker = circuitBreaker({ minimumCalls: 1 });
  await expect(breaker.run(fail)).rejects.toThrow("down");
  vi.advanceTimersByTime(4000);
  const call = vi.fn();
  await expect(breaker.run(call)).rejects.toMatchObject({ ...OPEN, retryAfterMs: 6000 });
  expect(call).not.toHaveBeenCalled();
});

it("reopens when a probe fails, and starts afresh when one succeeds", async () => {
  const states = [];
  const breaker = await readyToProbe({ onStateChange: (state) => states.push(state) });
  await play(breaker, "x.");
  vi.advanceTimersByTime(10_000);
  await play(breaker, ".x");
  expect(states).toEqual(["open", "half-open", "open", "half-open", "closed"]);
});

it("probes with one call, and with another if that one hangs", async () => {
  const breaker = await readyToProbe();
  void breaker.run(() => new Promise(() => {}));
  await expect(breaker.run(() => 1)).rejects.toMatchObject(OPEN);
  vi.advanceTimersByTime(10_000);
  expect(await play(breaker, ".")).toBe("closed");
});

it("takes no slow call from before it opened for the probe's answer", async () => {
  const breaker = circuitBreaker({ minimumCalls: 2 });
  const slow = breaker.run(() => new Promise((resolve) => setTimeout(resolve, 11_000)));
  await play(breaker, "xx");
  vi.advanceTimersByTime(10_000);
  void breaker.run(() => new Promise(() => {}));
  vi.advanceTimersByTime(1000);
  await slow;
  expect(breaker.state).toBe("half-open");
});

it.each([
  ["AbortError", "closed"],
  ["TimeoutError", "open"],
])("after a probe ended by %s, a success leaves it %s", async (name, state) => {
  const breaker = await readyToProbe();
  await breaker.run(fail, { signal: AbortSignal.abort({ name }) }).catch(() => {});
  expect(breaker.state).not.toBe("closed");
  expect(await play(breaker, ".")).toBe(state);
});

it("lets the user say what a failure is", async () => {
  const breaker = circuitBreaker({ minimumCalls: 2, isFailure: () => false });
  expect(await play(breaker, "xx")).toBe("closed");
  const run = () => breaker.run(() => 500, { failed: (status) => status === 500 });
  expect([await run(), await run(), breaker.state]).toEqual([500, 500, "open"]);
});

it.each([{ failureRate: 50 }, { minimumCalls: 0 }, { window: 30 }, { openfor: "1s" }])(
  "names the wrong option in %j",
  (options) => {
    expect(() => circuitBreaker(options)).toThrow(`headgate: ${Object.keys(options)[0]} is`);
  },
);

it.each([
  ["throws", () => JSON.parse("")],
  ["rejects", fail],
])("gives a call its result though onStateChange %s", async (_name, onStateChange) => {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const breaker = await readyToProbe({ onStateChange });
  expect(await breaker.run(() => "result")).toBe("result");
  expect(breaker.state).toBe("closed");
  expect(warn).toHaveBeenCalledWith("headgate: onStateChange failed.", expect.any(Error));
});
