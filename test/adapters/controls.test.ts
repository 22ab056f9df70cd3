import { describe, expect, it } from "vitest";
import { type App, as, from, route, times } from "./app.js";
import { driversOnStores } from "./stores.js";

const USER = { name: "user", key: "user", limit: 2, window: "1h" } as const;
const SITE = { name: "site", key: "global", limit: 10, window: "1h" } as const;

describe.each(driversOnStores())("the controls of $name", ({ start }) => {
  /** An app whose `GET /act` gives its own request to `act`, and answers with the result. */
  async function acting(act: (controls: App["controls"], request: never) => Promise<unknown>) {
    const handle = async (request: never) => ({
      status: 200,
      body: { result: await act(app.controls, request) },
    });
    const routes = [route("GET /"), route("GET /act", { handle })];
    const app: App = await start({ rules: [SITE, USER] }, { routes });
    return app;
  }

  it("peek, reset and block by rule and key", async () => {
    const app = await start(USER);
    await app.statuses(times(2, as("ann")));
    expect(await app.controls.peek("user", "ann")).toMatchObject({ allowed: false, remaining: 0 });
    expect(await app.controls.peek("user", "bob")).toMatchObject({ allowed: true, remaining: 2 });

    await app.controls.reset("user", "ann");
    await app.get("/", as("ann")).expect(200);

    await app.controls.block("user", "bob", "1d");
    await app.get("/", as("bob")).expect(429).expect("retry-after", "86400");
    await app.controls.reset("user", "bob");
    await app.get("/", as("bob")).expect(200).expect("x-ratelimit-remaining", "1");
  });

  it("take a list for a combined key, and an address in any spelling", async () => {
    const app = await start({ ...USER, key: ["ip", "user"], trustProxy: 1 });
    await app.controls.block("user", ["2001:DB8::5", "ann"], "1h");
    const clients = ["ann", "bob"].map((name) => ({ ...as(name), ...from("2001:db8::9") }));
    expect(await app.statuses(clients)).toEqual([429, 200]);
  });

  it.each([as("ann"), {}])("peek by request, spending nothing (%j)", async (caller) => {
    const app = await acting((controls, request) => controls.peek(request));
    const { result } = (await app.get("/act", caller)).body;
    expect(result).toMatchObject({ allowed: true, rule: "user", remaining: 1 });
    await app.get("/", caller).expect(200);
  });

  it("reset by request, sparing what everyone shares", async () => {
    const app = await acting((controls, request) => controls.reset(request));
    await app.get("/act", as("ann")).expect(200);
    expect((await app.controls.peek("user", "ann")).remaining).toBe(2);
    expect((await app.controls.peek("site", "all")).remaining).toBe(9);
  });

  it("block by request, and no one else", async () => {
    const app = await acting((controls, request) => controls.block(request, "1h"));
    await app.get("/act", as("ann")).expect(200);
    expect(await app.statuses([as("ann"), as("bob")])).toEqual([429, 200]);
  });

  it("reset one rule for a request", async () => {
    const app = await acting((controls, request) => controls.reset("user", request));
    await app.get("/act", as("ann")).expect(200);
    expect((await app.controls.peek("user", "ann")).remaining).toBe(2);
  });

  it("find the route key of a request among a rule's match entries", async () => {
    const handle = async (request: never) => ({
      status: 200,
      body: await app.controls.peek("user", request),
    });
    const routes = [route("GET /b", { handle })];
    const app: App = await start({ ...USER, key: "route", match: ["/a", "/b"] }, { routes });
    expect((await app.get("/b")).body.remaining).toBe(1);
  });

  it("name the rules when asked for an unknown one", async () => {
    const app = await start(USER);
    await expect(app.controls.reset("usr", "ann")).rejects.toThrow(/usr.*user/s);
  });
});
