import { describe, expect, it } from "vitest";
import { as, route, times } from "./app.js";
import { HOST } from "./driver.js";
import { driversOnStores } from "./stores.js";

const SITE = { name: "site", key: "global", limit: 10, window: "1h" } as const;
const USER = { name: "user", key: "user", limit: 3, window: "1h" } as const;

describe.each(driversOnStores())("layers in $name", ({ start }) => {
  it.each([
    ["one limiter", [{ rules: [SITE, USER] }], undefined],
    ["stacked limiters", [SITE, USER], undefined],
    ["the app and a route", [SITE], USER],
  ])("spend nothing on a refused request: %s", async (_name, limiters, limit) => {
    const app = await start([...limiters], { routes: [route("GET /", { limit })] });
    expect(await app.statuses(times(20, as("a")))).toEqual([...times(3, 200), ...times(17, 429)]);
    expect(await app.statuses(times(3, as("b")))).toEqual(times(3, 200));
    const { seen } = (await app.get("/", as("c"))).body;
    expect(seen.rules).toMatchObject([
      { rule: "site", remaining: 3 },
      { rule: "user", remaining: 2 },
    ]);
  });

  it.each([
    ["first", [USER, SITE]],
    ["last", [SITE, USER]],
  ])("show the tightest in the headers when it comes %s", async (_name, limiters) => {
    const app = await start(limiters);
    await app.get().expect("x-ratelimit-limit", "3").expect("x-ratelimit-remaining", "2");
  });

  it("charge once when a limiter is bound twice", async () => {
    const app = await start({ rules: [{ ...SITE, limit: 3 }, USER] }, { bindsTwice: true });
    expect(await app.statuses(4)).toEqual([200, 200, 200, 429]);
  });

  it("share a named rule between two routes", async () => {
    const app = await start([], {
      routes: [route("GET /a", { limit: USER }), route("GET /b", { limit: { ...USER } })],
    });
    expect(await app.statuses(2, "/a")).toEqual([200, 200]);
    expect(await app.statuses(2, "/b")).toEqual([200, 429]);
  });

  it("charge a named rule once when the app and a route both have it", async () => {
    const app = await start(USER, { routes: [route("GET /", { limit: { ...USER } })] });
    expect(await app.statuses(4)).toEqual([200, 200, 200, 429]);
  });

  it("free a slot when a later limiter refuses", async () => {
    const slots = { name: "slots", algorithm: "concurrency", limit: 1 } as const;
    const app = await start(slots, { routes: [route("GET /", { limit: { ...USER, limit: 0 } })] });
    expect((await app.get().expect(429)).body.error.rule).toBe("user");
    await expect.poll(async () => (await app.controls.peek("slots", HOST)).remaining).toBe(1);
  });

  it("admit exactly the limit of requests that come at once", async () => {
    const app = await start({ rules: [SITE, USER] });
    const answers = await Promise.all(times(30, 0).map((_, i) => app.get("/", as(`u${i}`))));
    expect(answers.filter(({ status }) => status === 200)).toHaveLength(10);
  });
});
