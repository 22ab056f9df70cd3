import { describe, expect, it } from "vitest";
import { as, from, route, serve } from "./app.js";
import { drivers } from "./drivers/index.js";

const ANONYMOUS = { name: "anonymous", when: "anonymous", limit: 1, window: "1m" } as const;
const KEYED = {
  name: "keyed",
  key: "header:x-key",
  ifMissing: "skip",
  limit: 9,
  window: "1m",
} as const;

describe.each(drivers)("who a caller is, in $name", (driver) => {
  it.each([{ id: null }, { userId: null, isLoaded: true }, { name: null }])(
    "%j is nobody",
    async (claims) => {
      const app = await serve(driver, ANONYMOUS);
      expect(await app.statuses([as(claims), as(claims), as({ userId: 7 })])).toEqual([
        200, 429, 200,
      ]);
    },
  );

  it.each([
    ["by a shadow rule", { shadow: true, overrides: { k: 5 } }],
    ["with a limit of 0", { match: "/other", overrides: { k: 0 } }],
  ])("a key listed %s stays anonymous", async (_how, listing) => {
    const app = await serve(driver, { rules: [ANONYMOUS, { ...KEYED, ...listing }] });
    expect(await app.statuses([{ "x-key": "k" }, { "x-key": "k" }])).toEqual([200, 429]);
  });

  it("IPv4 clients behind a NAT64 translator are told apart", async () => {
    const app = await serve(driver, { limit: 1, window: "1m", trustProxy: 1 });
    const clients = ["64:ff9b::192.0.2.1", "64:ff9b::192.0.2.2", "192.0.2.1"];
    expect(await app.statuses(clients.map(from))).toEqual([200, 200, 429]);
  });

  it("an address function that finds nothing falls back on trustProxy, or warns", async () => {
    const options = { limit: 1, window: "1m", address: () => undefined };
    const clients = [from("192.0.2.1"), from("192.0.2.2")];
    const backed = await serve(driver, { ...options, trustProxy: 1 });
    const alone = await serve(driver, options);
    expect([await backed.statuses(clients), backed.warnings]).toEqual([[200, 200], []]);
    expect(await alone.statuses(clients)).toEqual([200, 429]);
    expect(alone.warnings).toEqual([expect.stringContaining("[no-address]")]);
  });

  it("an id object is a key to the controls, and any other object is refused", async () => {
    const app = await serve(driver, { name: "api", key: "user", limit: 1, window: "1m" });
    await app.controls.block("api", { toString: () => "ann" } as never, "1m");
    expect(await app.statuses([as("ann"), as("bob")])).toEqual([429, 200]);
    await expect(app.controls.reset("api", { id: 1 } as never)).rejects.toThrow("{ address }");
  });

  it("a caller whom the costed rule leaves out settles nothing on the others", async () => {
    const rules = [
      { name: "site", key: "global", limit: 10, window: "1m" },
      { ...KEYED, cost: 5 },
    ] as const;
    const handle = async (_request, seen) => {
      await seen.settle({ keyd: 1 });
      await seen.settle(500);
      return { status: 200, body: {} };
    };
    const app = await serve(driver, { rules }, { routes: [route("GET /", { handle })] });
    expect(await app.statuses(2)).toEqual([200, 200]);
    expect(app.warnings).toEqual([expect.stringMatching(/"keyd".*site, keyed/)]);
  });

  it("claims without a user still give their other keys", async () => {
    const app = await serve(driver, { key: "tenant", ifMissing: "skip", limit: 1, window: "1m" });
    const machine = as({ userId: null, tenant: "acme" });
    expect(await app.statuses([machine, machine])).toEqual([200, 429]);
  });

  it("a key function that runs before authentication gets a warning", async () => {
    const options = { key: () => undefined, phase: "early", limit: 9, window: "1m" } as const;
    const app = await serve(driver, options, { authenticatesLast: true });
    await app.get("/", as("ann"));
    await expect.poll(() => app.warnings).toEqual([expect.stringContaining("[late-claims]")]);
  });
});
