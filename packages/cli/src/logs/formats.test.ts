import { Readable } from "node:stream";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { commonFormatParser } from "./common-format.js";
import { FORWARDED_FOR, USER, USER_AGENT } from "./entry.js";
import { jsonFormatParser } from "./json-format.js";
import { readLines } from "./lines.js";
import { LogReader } from "./log-reader.js";
import { parseLogTime } from "./log-time.js";

const WANTED = [USER, FORWARDED_FOR, USER_AGENT, "header:x-api-key"];
const parseCommon = commonFormatParser(WANTED);
const parseJson = jsonFormatParser(WANTED, new Map());

const ISO = "2025-01-06T12:00:00Z";
const time = Date.parse(ISO);
const address = "198.51.100.1";
const ENTRY = { time, address, method: "POST", target: "/a?b=1", status: 404 };
const COMMON = `${address} - - [06/Jan/2025:13:00:00 +0100] "POST /a?b=1 HTTP/1.1" 404 12`;
const COMBINED = `${COMMON} "https://example.org/" "curl \\"8\\""`;
const AGENT = { [USER_AGENT]: 'curl "8"' };

describe("the common and combined formats", () => {
  it.each([
    [COMMON, undefined],
    [`${COMMON} 0.004`, undefined],
    [COMBINED, AGENT],
    [`${COMBINED} "-" rt=0.1`, AGENT],
    [`${COMBINED} "example.org"`, AGENT],
    [`${COMBINED} "2001:db8::1, 10.0.0.1"`, { ...AGENT, [FORWARDED_FOR]: "2001:db8::1, 10.0.0.1" }],
    [`example.org:443 ${COMMON}`, undefined],
    [`Jan  6 12:00:00 web nginx[7]: ${COMMON}`, undefined],
    [`web-1  | ${COMMON}`, undefined],
    [COMMON.replace("- -", "- alice"), { [USER]: "alice" }],
    [COMMON.replace("- -", "- Alice B"), { [USER]: "Alice B" }],
    [COMMON.replace(/\[.*\]/, `[${ISO}]`), undefined],
    [COMMON.replace("POST", "post").replace(" HTTP/1.1", ""), undefined],
    [COMMON.replace("/a", "/\\x61"), undefined],
  ])("read %s", (line, details) => {
    expect(parseCommon(line)).toEqual({ ...ENTRY, details });
  });

  it("believe no user whom the server turned away, and no status of a client that left", () => {
    const claimed = COMMON.replace("- -", "- admin").replace("404", "401");
    expect(parseCommon(claimed)).toMatchObject({ details: undefined });
    expect(parseCommon(COMMON.replace("404", "499"))).toMatchObject({ status: undefined });
  });
});

describe("JSON lines", () => {
  const [method, uri] = ["POST", "/a?b=1"];
  it.each(
    Object.entries({
      NGINX: {
        time_local: "06/Jan/2025:12:00:00 +0000",
        remote_addr: address,
        remote_user: "",
        request: "POST /a?b=1 HTTP/2.0",
        status: "404",
        http_x_api_key: "k",
      },
      Caddy: {
        ts: time / 1000,
        request: { remote_ip: address, method, uri, headers: { "X-Api-Key": ["k"] } },
        status: 404,
      },
      Traefik: {
        StartUTC: ISO,
        ClientHost: address,
        ClientUsername: "-",
        RequestMethod: method,
        RequestPath: uri,
        DownstreamStatus: 404,
        "request_X-Api-Key": "k",
      },
      "pino-http": {
        time,
        req: { remoteAddress: address, method, url: uri, headers: { "x-api-key": "k" } },
        res: { statusCode: 404 },
      },
      ECS: {
        "@timestamp": ISO,
        "source.ip": address,
        url: { original: uri },
        http: { request: { method }, response: { status_code: 404 } },
        api_key: "k",
      },
      "an app": {
        timestamp: ISO,
        clientIp: address,
        method: "post",
        path: uri,
        statusCode: 404,
        apiKey: "k",
      },
    }),
  )("are read as %s writes them", (_name, line) => {
    expect(parseJson(JSON.stringify(line))).toEqual({
      ...ENTRY,
      details: { "header:x-api-key": "k" },
    });
  });
});

it("believes no user whom the server turned away in JSON either", () => {
  const userOn = (status) => parseJson(JSON.stringify({ time, address, remote_user: "a", status }));
  expect(userOn(200)).toMatchObject({ details: { [USER]: "a" } });
  expect(userOn(401)).toMatchObject({ details: undefined });
});

it("weighs an entry with the skipped text that it keeps in memory", async () => {
  const text = `${"x".repeat(5000)}\n${COMMON}\n`;
  const weights = [];
  const source = Readable.from([Buffer.from(text + text)]);
  await new LogReader([], new Map()).read("", source, (_entry, weight) => weights.push(weight));
  expect(weights).toEqual([text.length, text.length]);
});

describe("times", () => {
  it.each([
    ["06/jan/2025:06:30:00 -0530", 0],
    ["2025-01-06 12:00:00", 0],
    ["2025-01-06T14:00:00.123456789+02:00", 123],
    ["2025-01-06 12:00:00,5 UTC", 500],
    [`${time / 1000}.25`, 250],
    [time * 1000, 0],
    [time * 1e6, 0],
  ])("reads %s", (text, milliseconds) => {
    expect(parseLogTime(text)).toBe(time + milliseconds);
  });

  it.each(["01/02/2024 10:00:00", "30/Feb/2024:10:00:00 +0000", "2025-01-06T25:00:00Z", "", 12])(
    "does not guess at %j",
    (text) => expect(parseLogTime(text)).toBeUndefined(),
  );
});

describe("fuzzing", () => {
  const runs = { seed: 6, numRuns: 3000 };
  const piece = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom(...'"\\[]{}:, -0'));
  const damaged = (line) =>
    fc
      .array(fc.tuple(fc.nat(line.length), fc.nat(8), piece), { maxLength: 4 })
      .map((edits) =>
        edits.reduce(
          (text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut),
          line,
        ),
      );
  const expectReasonOrEntry = (result) => {
    if (typeof result === "string") return;
    expect(Number.isSafeInteger(result.time)).toBe(true);
    for (const text of [result.address, result.method, result.target]) expect(text).not.toBe("");
  };

  it("finds a reason or a sound entry in every damaged line", () => {
    fc.assert(
      fc.property(damaged(COMBINED), (line) => expectReasonOrEntry(parseCommon(line))),
      runs,
    );
    const json = JSON.stringify({ time, ip: address, req: { url: "/", headers: {} } }).slice(1);
    fc.assert(
      fc.property(damaged(json), (line) => expectReasonOrEntry(parseJson(`{${line}`))),
      runs,
    );
  });

  it("does so whatever a JSON field holds", () => {
    const names = fc.constantFrom("ip", "request", "req", "user", "status", "headers", "__proto__");
    const lines = fc.dictionary(names, fc.oneof(fc.jsonValue(), piece));
    const parse = (fields) => parseJson(JSON.stringify({ time, path: "/", ...fields }));
    fc.assert(
      fc.property(lines, (fields) => expectReasonOrEntry(parse(fields))),
      runs,
    );
  });

  it("gives the same lines wherever the chunks end", async () => {
    const bytes = Buffer.from("é1\r\n\r\n🙂2\r3\n4");
    for (let at = 1; at < bytes.length; at++) {
      const chunks = (async function* () {
        yield* [bytes.subarray(0, at), bytes.subarray(at)];
      })();
      const lines = [];
      for await (const batch of readLines(chunks)) lines.push(...batch);
      expect(lines).toEqual(["é1", "", "🙂2", "3", "4"]);
    }
  });
});
