import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { describe, expect, test, vi } from "vitest";
import { gateway, newFolder, PATIENTLY, rule, serve, statuses } from "./support.js";

const SECRET = "a secret that is long enough for HS256";
const RULES = [
  rule(1000, { name: "anonymous", when: "anonymous" }),
  rule(2000, { name: "user", identify_by: "user", if_missing: "skip" }),
];

const sign = (claims: object, key: unknown = Buffer.from(SECRET), header: object = {}) =>
  new SignJWT({ sub: "alice", ...claims })
    .setProtectedHeader({ alg: "HS256", ...header })
    .sign(key);

async function verifying(jwt: object) {
  const { check, log } = await gateway(RULES, {}, { jwt });
  const who = async (token: string, scheme = "Bearer") => {
    const { headers } = await check({ authorization: `${scheme} ${token}` });
    return { 1000: "anonymous", 2000: "user" }[headers["x-ratelimit-limit"]];
  };
  return { who, log };
}

describe("with a secret", () => {
  test("only a token that verifies is a user", async () => {
    const { who, log } = await verifying({ secret: SECRET, issuer: "id", audience: "api" });
    const good = { iss: "id", aud: ["api", "web"] };
    expect(await who(await sign(good))).toBe("user");
    expect(await who(await sign(good), "bearer ")).toBe("user");

    const [header, , signature] = (await sign(good)).split(".");
    const otherClaims = (await sign({ ...good, sub: "bob" })).split(".")[1];
    const bad = {
      forged: await sign(good, Buffer.from(`not ${SECRET}`)),
      altered: `${header}.${otherClaims}.${signature}`,
      unsigned: new UnsecuredJWT({ sub: "alice", ...good }).encode(),
      expired: await sign({ ...good, exp: 1 }),
      early: await sign({ ...good, nbf: 2 ** 40 }),
      otherIssuer: await sign({ ...good, iss: "them" }),
      otherAudience: await sign({ ...good, aud: "web" }),
      otherAlgorithm: await sign(good, (await generateKeyPair("ES256")).privateKey, {
        alg: "ES256",
      }),
      noToken: "a.b.c",
    };
    for (const [kind, token] of Object.entries(bad))
      expect(await who(token), kind).toBe("anonymous");
    expect(log).toEqual([]);
  });

  test("a token counts however loosely an app might read its header", async () => {
    const { check } = await gateway(
      [rule(0, { when: "authenticated" })],
      {},
      { jwt: { secret: SECRET } },
    );
    const token = await sign({});
    const spellings = [
      `Bearer\t${token}`,
      `Bearer ${token} x`,
      `Bearer ${token},`,
      `JWT ${token}`,
      token,
    ];
    for (const authorization of spellings) {
      expect((await check({ authorization })).status, authorization).toBe(429);
    }
    expect((await check({ authorization: ["Bearer x", `Bearer ${token}`] })).status).toBe(400);
    expect((await check({ authorization: "Basic YTpi" })).status).toBe(200);
  });

  test("a claim is one quota for all its tokens", async () => {
    const rules = [rule(1, { identify_by: "jwt:org" })];
    const { check } = await gateway(rules, {}, { jwt: { secret: SECRET } });
    const ask = async (i: number) =>
      check({ authorization: `Bearer ${await sign({ jti: `${i}`, org: i < 2 ? "a" : "b" })}` });
    expect(await statuses(3, ask)).toEqual([200, 429, 200]);
  });

  test.each([SECRET, `${SECRET}\n`, `\uFEFF${SECRET}\r\n`])("a file may hold %j", async (text) => {
    const secretFile = join(newFolder(), "secret");
    writeFileSync(secretFile, text);
    expect(await (await verifying({ secretFile })).who(await sign({}))).toBe("user");
  });
});

test.each([
  [{ secret: " " }, "empty"],
  [{ secret: "-----BEGIN PUBLIC KEY-----" }, "PEM"],
  [{ secretFile: "no-such-file" }, "ENOENT"],
  [{ issuer: "id" }, "give one of"],
  [{ secret: SECRET, jwksUrl: "http://127.0.0.1/" }, "give one of"],
  [{ jwksUrl: "keys.json" }, "jwksUrl"],
])("%j is an error at start-up", async (jwt, cause) => {
  await expect(verifying(jwt)).rejects.toThrow(cause);
});

describe("with a JWKS", () => {
  async function issuer() {
    const state = { keys: [] as object[], mode: "up", asked: 0 };
    const jwksUrl = await serve((_request, response) => {
      state.asked++;
      if (state.mode === "up") response.end(JSON.stringify({ keys: state.keys }));
      if (state.mode === "failing") response.writeHead(500).end();
    });
    const addKey = async (kid?: string) => {
      const { publicKey, privateKey } = await generateKeyPair("ES256");
      state.keys.push({ ...(await exportJWK(publicKey)), kid });
      return sign({}, privateKey, { alg: "ES256", kid });
    };
    return { state, jwksUrl, addKey };
  }

  test("a new key is picked up, and known keys outlast a silent issuer", async () => {
    const { state, jwksUrl, addKey } = await issuer();
    const first = await addKey("1");
    const { who, log } = await verifying({ jwksUrl });
    expect(await who(first)).toBe("user");
    const confused = await sign({}, Buffer.from(JSON.stringify(state.keys[0])), { kid: "1" });
    expect(await who(confused)).toBe("anonymous");

    const second = await addKey("2");
    await vi.waitFor(async () => expect(await who(second)).toBe("user"), PATIENTLY);
    expect(state.asked).toBe(2);

    state.mode = "silent";
    const third = await addKey("3");
    expect(await who(third)).toBe("anonymous");
    // It has its answer before the issuer is even asked.
    expect(log).toEqual([]);
    await vi.waitFor(() => expect(log.join()).toContain("does not answer"), PATIENTLY);
    expect([await who(first), await who(second)]).toEqual(["user", "user"]);
  });

  test("a token that names no key is tried with each", async () => {
    const { state, jwksUrl, addKey } = await issuer();
    const tokens = [await addKey(), await addKey(), await addKey()];
    state.keys.pop();
    const { who } = await verifying({ jwksUrl });
    expect(await Promise.all(tokens.map((token) => who(token)))).toEqual([
      "user",
      "user",
      "anonymous",
    ]);
  });

  test("it starts without the issuer, and catches up", async () => {
    const { state, jwksUrl, addKey } = await issuer();
    const token = await addKey("1");
    state.mode = "failing";
    const { who, log } = await verifying({ jwksUrl: `${jwksUrl}/keys?key=hidden` });
    expect(await who(token)).toBe("anonymous");
    state.mode = "up";
    await vi.waitFor(async () => expect(await who(token)).toBe("user"), PATIENTLY);
    expect(log).toEqual([expect.stringMatching("does not answer"), expect.stringMatching("again")]);
    expect(log.join()).not.toContain("hidden");
  });
});
