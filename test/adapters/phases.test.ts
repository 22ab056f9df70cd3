import { memoryStore } from "headgate";
import { describe, expect, it, vi } from "vitest";
import { as, route, serve, times } from "./app.js";
import { HOST, type Options } from "./driver.js";
import { drivers } from "./drivers/index.js";

const ONE = { name: "api", limit: 1, window: "1m" };
const rejectsAll = { authenticate: () => false as const };

describe.each(drivers.filter((driver) => driver.hasPhases))("phases in $name", (driver) => {
  it.each<[string, Options]>([
    ["an address rule", {}],
    ["a header rule", { key: "header:x-api-key" }],
    ["a count rule", { count: "failures" }],
    ["a count rule with a function", { count: "failures", key: () => "ann" }],
    ["a rule marked early", { key: () => "ann", phase: "early" }],
  ])("put %s before authentication", async (_name, rule) => {
    const app = await serve(driver, { ...ONE, ...rule }, rejectsAll);
    expect(await app.statuses(2)).toEqual([401, 429]);
  });

  it.each<[string, Options]>([
    ["a user rule", { key: "user" }],
    ["a rule with when", { when: "anonymous" }],
    ["a rule with a function", { cost: () => 1 }],
    ["a count rule that names the user", { count: "failures", key: "user" }],
    ["a rule marked late", { phase: "late" }],
  ])("put %s after authentication", async (_name, rule) => {
    const app = await serve(driver, { ...ONE, ...rule }, rejectsAll);
    expect(await app.statuses(2)).toEqual([401, 401]);
  });

  it("are one store call each, for the app's rules and the route's together", async () => {
    const store = memoryStore();
    const consume = vi.spyOn(store, "consume");
    const pair = (name: string) => [
      { ...ONE, name: `${name}-early` },
      { ...ONE, name: `${name}-late`, key: "user" as const },
    ];
    const routes = [route("GET /", { limit: { rules: pair("route") } })];
    const app = await serve(driver, { store, rules: pair("app") }, { routes });
    await app.get("/", as("ann")).expect(200);
    expect(consume.mock.calls.map(([charges]) => charges.map(({ rule }) => rule.name))).toEqual([
      ["app-early", "route-early"],
      ["app-late", "route-late"],
    ]);
  });

  it("let a route replace the app's rules, or have none", async () => {
    const routes = [
      route("GET /own", { limit: { limit: 2, window: "1m", inherit: false } }),
      route("GET /free", { limit: false }),
    ];
    const app = await serve(
      driver,
      { rules: [ONE, { ...ONE, name: "late", key: "user" }] },
      { routes },
    );
    expect(await app.statuses(3, "/own")).toEqual([200, 200, 429]);
    expect(await app.statuses(3, "/free")).toEqual(times(3, 200));
    expect((await app.controls.peek("api", HOST)).remaining).toBe(1);
  });

  it("keep equal unnamed rules on two routes apart", async () => {
    const limit = { limit: 1, window: "1m" };
    const routes = [
      route("GET /a", { limit }),
      route("GET /b", { limit }),
      route("POST /b", { limit }),
    ];
    const app = await serve(driver, { ...ONE, limit: 99 }, { routes });
    expect(await app.statuses(2, "/a")).toEqual([200, 429]);
    expect(await app.statuses(2, "/b")).toEqual([200, 429]);
    await app.post("/b").expect(200);
  });

  it("let the app's controls reach a route's rule before its first request", async () => {
    const routes = [route("GET /", { limit: { ...ONE, name: "own" } })];
    const app = await serve(driver, ONE, { routes });
    await app.controls.block("own", HOST, "1h");
    await app.get().expect(429).expect("retry-after", "3600");
  });
});
