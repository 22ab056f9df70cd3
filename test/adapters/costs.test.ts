import type { RateLimitInfo } from "headgate";
import { describe, expect, it } from "vitest";
import { type App, route, times } from "./app.js";
import { HOST } from "./driver.js";
import { driversOnStores } from "./stores.js";

const TEN = { name: "api", limit: 10, window: "1m" };
const ALGORITHMS = ["token-bucket", "fixed-window", "sliding-log", "sliding-counter"] as const;
const left = async (app: App, rule = "api") => (await app.controls.peek(rule, HOST)).remaining;

describe.each(driversOnStores())("costs in $name", ({ driver, start }) => {
  const numberIn = (name: string) => async (request: never) => Number(driver.header(request, name));

  /** A route that hands the test what its handler was given. */
  function keeping() {
    const kept: RateLimitInfo[] = [];
    const handle = (_request: never, info?: RateLimitInfo) => {
      kept.push(info as RateLimitInfo);
      return { status: 200, body: {} };
    };
    return { kept, routes: [route("GET /", { handle })] };
  }

  it.each(ALGORITHMS)("that do not fit spend nothing (%s)", async (algorithm) => {
    const app = await start({ ...TEN, algorithm, cost: numberIn("x-cost") });
    const costs = [7, 7, 1_000_000, 3, 1, 0].map((cost) => ({ "x-cost": `${cost}` }));
    expect(await app.statuses(costs)).toEqual([200, 429, 429, 200, 429, 200]);
  });

  it.each(ALGORITHMS)("carry over when the plan changes (%s)", async (algorithm) => {
    const app = await start({
      ...TEN,
      algorithm,
      limit: numberIn("x-plan"),
      cost: numberIn("x-cost"),
    });
    const ask = (plan: number, cost: number) =>
      app.get("/", { "x-plan": `${plan}`, "x-cost": `${cost}` });
    await ask(10, 8).expect(200).expect("x-ratelimit-remaining", "2");
    await ask(5, 1).expect(429).expect("x-ratelimit-remaining", "0");
    await ask(20, 0).expect(200).expect("x-ratelimit-remaining", "12");
  });

  it("are settled once, on the rules that have a cost", async () => {
    const { kept, routes } = keeping();
    const rules = [
      { ...TEN, cost: 8 },
      { ...TEN, name: "calls" },
    ];
    const app = await start({ rules }, { routes });
    await app.get().expect(200);
    await kept[0].settle(3);
    await kept[0].settle(0);
    expect([await left(app), await left(app, "calls")]).toEqual([7, 9]);
  });

  it("may be settled into debt", async () => {
    const { kept, routes } = keeping();
    const app = await start(TEN, { routes });
    await app.get().expect(200);
    await kept[0].settle(19);
    await app.get().expect(429).expect("retry-after", "60");
  });

  it("stay as charged when the settled cost is no count", async () => {
    const { kept, routes } = keeping();
    const app = await start({ ...TEN, cost: 4 }, { routes });
    await app.get().expect(200);
    await expect(async () => kept[0].settle(-1)).rejects.toThrow(/cost/);
    expect(await left(app)).toBe(6);
  });

  it.each(ALGORITHMS)("are not refunded after their window (%s)", async (algorithm) => {
    const { kept, routes } = keeping();
    const app = await start({ ...TEN, algorithm, cost: 5 }, { routes });
    await app.get().expect(200);
    app.advance(120_000);
    expect(await app.statuses(2)).toEqual(times(2, 200));
    await kept[0].settle(0);
    await app.get().expect(429);
  });

  it("count by the calendar month", async () => {
    const app = await start({ limit: 1, window: "month" });
    await app.get().expect(200);
    await app
      .get()
      .expect(429)
      .expect("retry-after", `${31 * 86_400}`);
    app.advance(31 * 86_400_000);
    await app.get().expect(200);
  });
});
