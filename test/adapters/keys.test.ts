import { describe, expect, it } from "vitest";
import { as, from, type Headers, route, serve } from "./app.js";
import type { Options } from "./driver.js";
import { drivers } from "./drivers/index.js";

const ONE = { limit: 1, window: "1m", trustProxy: 1 };
const [A, B] = ["198.51.100.1", "198.51.100.2"];
const apiKey = (value: string): Headers => ({ "x-api-key": value });

describe.each(drivers)("keys in $name", (driver) => {
  const byHeader = async (request: never) => driver.header(request, "x-id");

  // Each row: one client, the same client again, and another.
  it.each<[Options["key"], Headers, Headers, Headers]>([
    ["ip", from(A), from(A), from(B)],
    ["user", as("ann"), { ...as({ id: "ann" }), ...from(B) }, as("bob")],
    ["user", as({ id: 0 }), { ...as({ sub: "0" }), ...from(B) }, as({ id: 1 })],
    ["tenant", as({ tenant: "a" }), as({ tenant_id: "a" }), as({ tenantId: "b" })],
    ["jwt:org", as({ org: 1, sub: "x" }), as({ org: 1, sub: "y" }), as({ org: 2, sub: "x" })],
    ["header:X-API-Key", apiKey("k"), { ...apiKey("k"), ...from(B) }, apiKey("K")],
    ["cookie:sid", { cookie: "sid=a" }, { cookie: "x=1; sid=%61" }, { cookie: "sid=b" }],
    ["fingerprint", { "user-agent": "a" }, { "user-agent": "a" }, { "user-agent": "b" }],
    ["fingerprint", from(A), from(A), from(B)],
    [byHeader, { "x-id": "a" }, { "x-id": "a", ...from(B) }, { "x-id": "b" }],
    [["ip", "user"], as("ann"), as("ann"), { ...as("ann"), ...from(B) }],
  ])("tell clients apart by %s (%#)", async (key, first, again, other) => {
    const app = await serve(driver, { ...ONE, key });
    expect(await app.statuses([first, again, other])).toEqual([200, 429, 200]);
  });

  it("are one for everybody when global", async () => {
    const app = await serve(driver, { ...ONE, key: "global" });
    expect(await app.statuses([from(A), from(B)])).toEqual([200, 429]);
  });

  it("come from the query, where a repeated name earns nothing", async () => {
    const app = await serve(driver, { ...ONE, key: "query:k" });
    const found = [];
    for (const query of ["k=a", "x=1&%6b=%61", "k=b", "k=1&k=a", "k=2&k=a", "k=a&k=3"]) {
      found.push(await app.raw(`GET /?${query}`));
    }
    expect(found).toEqual([200, 429, 200, 200, 429, 429]);
  });

  it("come from the body, where an object or a list earns nothing", async () => {
    const key = async (request: never) => (await driver.body(request))?.email;
    const app = await serve(driver, { ...ONE, key }, { routes: [route("POST /")] });
    const found = [];
    for (const email of ["a", ["a"], "b", { n: 1 }, { n: 2 }, { toString: 3 }, [[{}]]]) {
      found.push((await app.post("/", { email })).status);
    }
    expect(found).toEqual([200, 429, 200, 200, 429, 429, 429]);
  });

  it.each<Options["key"]>(["user", "tenant", "header:x-api-key", "cookie:sid", byHeader])(
    "fall back on the address, and never on one shared key (%s)",
    async (key) => {
      const app = await serve(driver, { ...ONE, key });
      expect(await app.statuses([from(A), from(A), from(B)])).toEqual([200, 429, 200]);
    },
  );

  it('leave the rule out when missing, with ifMissing: "skip"', async () => {
    const app = await serve(driver, { ...ONE, key: "header:x-api-key", ifMissing: "skip" });
    expect(await app.statuses([{}, {}, apiKey("k"), apiKey("k")])).toEqual([200, 200, 200, 429]);
  });

  it("never let a client's text stand for another client", async () => {
    const single = await serve(driver, { ...ONE, key: "header:x-api-key" });
    expect(await single.statuses([apiKey(A), from(A)])).toEqual([200, 200]);

    const pair = await serve(driver, { ...ONE, key: ["header:a", "header:b"] });
    for (const joint of [":", "|", ",", '","', '","header:b=']) {
      const clients = [
        { a: `x${joint}y`, b: "z" },
        { a: "x", b: `y${joint}z` },
      ];
      expect(await pair.statuses(clients), joint).toEqual([200, 200]);
    }
  });

  it("reach no prototype and no response header", async () => {
    const app = await serve(driver, {
      ...ONE,
      key: "query:k",
      overrides: { premium: 100 },
      headers: ["x-ratelimit", "ietf-draft-12"],
    });
    for (const key of [
      "__proto__",
      "constructor",
      "toString",
      "s3cret\r\nx-evil: 1",
      "é".repeat(2000),
    ]) {
      const path = `/?k=${encodeURIComponent(key)}`;
      await app.get(path).expect(200).expect("x-ratelimit-limit", "1");
      const { headers, text } = await app.get(path).expect(429);
      expect(JSON.stringify([headers, text, app.warnings])).not.toMatch(/s3cret|x-evil/);
    }
  });

  it("take the claims from the user option", async () => {
    const user = async (request: never) => ({ sub: await byHeader(request) });
    const app = await serve(driver, { ...ONE, key: "user", user });
    const clients = [{ "x-id": "a" }, { "x-id": "a", ...as("bob") }, { "x-id": "b" }];
    expect(await app.statuses(clients)).toEqual([200, 429, 200]);
  });

  it("never read an unverified token", async () => {
    const token = (sub: string) => ({
      authorization: `Bearer e30.${Buffer.from(JSON.stringify({ sub })).toString("base64url")}.x`,
    });
    const app = await serve(driver, { ...ONE, key: "jwt:sub" });
    expect(await app.statuses([token("ann"), token("bob")])).toEqual([200, 429]);
  });

  it("warn once when the claims hold no id", async () => {
    const app = await serve(driver, { ...ONE, key: "user" });
    expect(await app.statuses([as({ name: "ann" }), as({ name: "bob" })])).toEqual([200, 429]);
    expect(app.warnings).toEqual([expect.stringContaining("no sub or id")]);
  });

  it("warn once when the user appears only after the rule", async () => {
    const options = { ...ONE, limit: 5, key: "user", phase: "early" } as const;
    const app = await serve(driver, options, { authenticatesLast: true });
    await app.statuses([as("ann"), as("bob"), as("cy")]);
    expect(app.warnings).toEqual([expect.stringContaining("after authentication")]);
  });
});
