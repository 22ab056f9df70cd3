import { describe, expect, it } from "vitest";
import { route, serve } from "./app.js";
import { drivers } from "./drivers/index.js";

const NONE = { limit: 0, window: "1m" };
const ONE = { limit: 1, window: "1m" };

const LOGIN_SPELLINGS = [
  ...["/api/login", "/API/Login", "/api/login/", "/api/%6Cogin", "/%61pi/%6c%6f%67%69%6e"],
  ...["/api/login#f", "/api/login?x=/other", "/api/login?", "/api/login#?", "/api/login/?#"],
  ...["/api\\login#f", "/api\\login\\#", "\\api\\login#", "/api\\login", "/api\\login?#"],
  ...["//api/login", "/api//login", "/api/login//", "/api%2Flogin", "/api%5Clogin"],
  ...[
    "/api/./login",
    "/x/../api/login",
    "/x/%2e%2E/api/login",
    "/api/login/.",
    "/x\\..\\api/login",
  ],
  ...["/api/login;a=1", "/api;a/login", "/api/%256Cogin", "/api/login%00", "/api/login%20"],
  ...["/api/login\xa0", "/api/login\xa0#", "/api/login#\xa0", "/api/lo\tgin", "/api/login\f"],
  ...["/api//../login", "/api/login//..", "/api/x/../login"],
  ...["//u@h/api/login#", "//h/api/login#", "/\\u@h/api/login#", "*/api/login", "*api/login"],
  ...["http://localhost/api/login", "HTTP://localhost/api/login", "https://h:1/api/login?q"],
  ...["ftp://localhost/api/login", "http://u:p@h/api/login", "http://[::1]/api/login"],
  ...["http:///api/login", "http://h/api\\login", "http://h//api/login", "http://h/x/../api/login"],
  ...["http://h;/api/login", "http://h%2f/api/login", "http://h?/api/login", "http://h:/api/login"],
  ...[
    "http://h/api/login#f",
    "http://h/API/login/",
    "file:///api/login",
    "javascript://h/api/login",
  ],
];
const USER_SPELLINGS = [
  ...["/u/a", "/u/%61", "/u/a%2Fb", "/u/%2561", "/u/..", "/u/.", "/u/%2e%2e", "/u/", "/u//"],
  ...["/u/%zz", "/u/%", "/u/%c0%af", "/u/a;b", "/u/;", "/u/a\\b", "/u/a%3Fb", "/u/%23", "/U/a/"],
];

describe.each(drivers)("paths in $name", (driver) => {
  it.each([
    ["POST /api/login", route("POST /api/login"), LOGIN_SPELLINGS],
    ["POST /api/login", route("POST /login", { prefix: "/api" }), LOGIN_SPELLINGS],
    ["POST /api/login", route("POST /", { prefix: "/api/login" }), LOGIN_SPELLINGS],
    ["POST /api/*", route("POST /api/login"), LOGIN_SPELLINGS],
    ["POST /u/:id", route("POST /u/:id"), USER_SPELLINGS],
  ])(
    "match %s in every spelling that reaches the handler (%#)",
    async (match, target, spellings) => {
      const open = await serve(driver, { ...NONE, match: "/other" }, { routes: [target] });
      const shut = await serve(driver, { ...NONE, match }, { routes: [target] });
      const reaching = [];
      for (const spelling of spellings) {
        const line = `POST ${spelling}`;
        const [without, withRule] = [await open.raw(line), await shut.raw(line)];
        if (without === 200) reaching.push(spelling);
        expect([without === 200 ? 429 : without, 429], line).toContain(withRule);
      }
      expect(reaching.length).toBeGreaterThan(3);
    },
  );

  it("share one quota among the spellings", async () => {
    const routes = [route("GET /login")];
    const app = await serve(
      driver,
      { ...ONE, match: "GET /login", key: ["ip", "route"] },
      { routes },
    );
    expect(await app.raw("GET /login")).toBe(200);
    for (const line of ["GET /login?a", "GET http://h/login", "HEAD /login"]) {
      expect(await app.raw(line), line).toBe(429);
    }
  });

  it.each([
    ["/a", ["GET /a", "POST /a"]],
    ["POST /a", ["POST /a"]],
    ["post:/a", ["POST /a"]],
    ["GET /a/:id", ["GET /a/1"]],
    ["/a/*", ["GET /a", "POST /a", "GET /a/1", "GET /a/1/b"]],
    [
      ["GET /ab", "/a/1/b"],
      ["GET /ab", "GET /a/1/b"],
    ],
  ])("match %j and nothing else", async (match, matched) => {
    const lines = ["GET /a", "POST /a", "GET /ab", "GET /a/1", "GET /a/1/b"];
    const app = await serve(
      driver,
      { ...NONE, match },
      { routes: lines.map((line) => route(line)) },
    );
    for (const line of lines) {
      expect(await app.raw(line), line).toBe(matched.includes(line) ? 429 : 200);
    }
  });

  it("never throw on a malformed escape", async () => {
    const rules = [{ limit: 99, window: "1m", match: "/u/:id/*", key: "query:k" as const }];
    const app = await serve(driver, { rules, skip: "/u/x" }, { routes: [route("GET /u/:id")] });
    for (const path of ["/%", "/%zz/a", "/u/%E0%A4%A", "/u/a?k=%", "/u/a?%=%ff", "/u/%ff%fe/%"]) {
      expect([200, 400, 404], path).toContain(await app.raw(`GET ${path}`));
    }
  });

  it("are skipped only as spelled", async () => {
    const routes = [route("GET /healthz"), route("POST /healthz"), route("GET /public/:file")];
    const app = await serve(driver, { ...NONE, skip: ["GET /healthz", "/public/*"] }, { routes });
    for (const line of ["GET /healthz", "GET /healthz?probe=1", "GET /public/a.css"]) {
      expect(await app.raw(line), line).toBe(200);
    }
    const others = ["/HEALTHZ", "/%68ealthz", "/public/..", "/public/%2e%2e", "/public/..%2fadmin"];
    for (const line of ["POST /healthz", ...others.map((path) => `GET ${path}`)]) {
      expect(driver.seesUnknownUrls ? [429, 400] : [429, 400, 404], line).toContain(
        await app.raw(line),
      );
    }
  });

  it("count HEAD with the GET of a route's own rule", async () => {
    const app = await serve(driver, [], { routes: [route("GET /", { limit: ONE })] });
    await app.client.head("/").expect(200);
    await app.get().expect(429);
    await app.client.head("/").expect(429);
  });

  if (driver.seesUnknownUrls) {
    it("count when no route has them", async () => {
      const app = await serve(driver, ONE);
      await app.get("/nowhere").expect(404).expect("x-ratelimit-remaining", "0");
      await app.get("/nowhere-else").expect(429);
      await app.get().expect(429);
    });
  }

  describe('under the "route" key', () => {
    it("go by the match entry and the method", async () => {
      const routes = [route("GET /u/:id"), route("POST /u/:id"), route("GET /b")];
      const app = await serve(
        driver,
        { ...ONE, key: "route", match: ["/u/:id", "/b"] },
        { routes },
      );
      const found = [];
      for (const line of ["GET /u/1", "GET /u/2", "POST /u/1", "GET /b"])
        found.push(await app.raw(line));
      expect(found).toEqual([200, 429, 200, 200]);
    });

    it("go by the framework's pattern, with the mount path and no text of the client's", async () => {
      const limit = { ...ONE, name: "each-route", key: "route" } as const;
      const routes = ["/users", "/orgs/:org"].map((prefix) => route("GET /:id", { prefix, limit }));
      const app = await serve(driver, [], { routes });
      const found = [];
      for (const path of ["/users/1", "/users/2", "/orgs/a/1", "/orgs/b/2"]) {
        found.push(await app.raw(`GET ${path}`));
      }
      expect(found).toEqual([200, 429, 200, 429]);
      expect([404, 429]).toContain(await app.raw("GET /USERS/3"));
      expect(app.warnings).toEqual([]);
    });

    if (driver.seesUnknownUrls) {
      it("share one quota, with a warning, where no pattern is known", async () => {
        const app = await serve(driver, { ...ONE, key: "route" });
        expect([await app.raw("GET /x"), await app.raw("POST /y")]).toEqual([404, 429]);
        expect(app.warnings).toEqual([expect.stringContaining("[unknown-route]")]);
      });
    }
  });
});
