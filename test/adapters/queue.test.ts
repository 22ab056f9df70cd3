import { describe, expect, it, onTestFinished, vi } from "vitest";
import { route, serve, times } from "./app.js";
import { drivers } from "./drivers/index.js";

const HOUR = 3_600_000;
const LEAKY = { algorithm: "leaky-bucket", limit: 1, window: "1h", capacity: 3 } as const;

describe.each(drivers)("a leaky bucket in $name", (driver) => {
  async function start() {
    const handle = vi.fn(route("GET /").handle);
    const onDecision = vi.fn();
    const routes = [route("GET /", { handle })];
    const app = await serve(driver, { ...LEAKY, onDecision }, { routes });
    await app.get().expect(200);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const decided = (count: number) => expect.poll(() => onDecision).toHaveBeenCalledTimes(count);
    return { app, handle, decided };
  }

  it("lets requests through at an even rate, and refuses when full", async () => {
    const { app, handle, decided } = await start();
    const queued = Promise.all(times(2, 0).map(() => app.get().expect(200)));
    await decided(3);
    await app.get().expect(429);

    await vi.advanceTimersByTimeAsync(HOUR - 60_000);
    expect(handle).toHaveBeenCalledTimes(1);
    await vi.advanceTimersByTimeAsync(60_000);
    await expect.poll(() => handle).toHaveBeenCalledTimes(2);
    await vi.advanceTimersByTimeAsync(HOUR);
    const delays = (await queued).map(({ body }) => body.seen.delayMs);
    expect(delays.sort()).toEqual([HOUR, 2 * HOUR]);
  });

  it.each([1, 2])("drops %i pipelined waiters that hang up", async (count) => {
    const { app, handle, decided } = await start();
    const socket = await app.open(times(count, "GET /"));
    await decided(1 + count);
    await app.hangUp(socket);
    await vi.advanceTimersByTimeAsync(3 * HOUR);
    app.advance(3 * HOUR);
    await app.get().expect(200);
    expect(handle).toHaveBeenCalledTimes(2);
  });
});
