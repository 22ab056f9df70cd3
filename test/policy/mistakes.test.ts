// biome-ignore-all lint/suspicious/noTemplateCurlyInString: policy files spell variables this way
import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import fc from "fast-check";
import { createHttpLimiter } from "headgate";
import { loadPolicy, parsePolicy } from "headgate/policy";
import { expect, it } from "vitest";
import { example, failureOf, mistakesOf, oneRule, tempFile, tempFolder } from "./support.js";

const check = (text: string, env = {}) => mistakesOf(() => parsePolicy(text, { env }));
const GOOD = oneRule("limit: 5, window: 1m");

it("tells every mistake at once, each at its place", () => {
  const text = `allow_list: [nope, 192.0.2.1, 300.0.0.1]
store: { url: localhost, timeout: 500 }
rate_limits:
  - scope: ip
    limt: 100
    window: 60
    block_for: 1M
  - just text
  - scope: api_key
    default_limit: ten
    window: 1m
    window: 2m
    overrides:
      a: -5
      b: { limit: 5, window: 3 }
      \${KEY}: 4
degradation:
  triggers:
    - condition: cpu > 5
      actions: [{ serve_from_cache: true }]
    - condition: rate_limit_utilization > 180%
      actions: [{ cache_ttl_override: 300 }]
  fallbacks:
    - { endpoint: api, fallback: cached }
`;
  expect(check(text)).toEqual(
    [
      /^1:14 allow_list\[0\] is "nope"/,
      /^1:31 allow_list\[2\]/,
      /^2:15 store.url is not valid/,
      /^2:35 store.timeout is "500". It has no unit/,
      /^5:5 rate_limits\[0\].limt is not an option here. Did you mean "limit"\?$/,
      /^6:13 rate_limits\[0\].window is "60". It has no unit. Write "60s"/,
      /^7:16 rate_limits\[0\].block_for is "1M". "M" could be minutes or months/,
      /^8:5 rate_limits\[1\] is "just text"/,
      /^10:20 rate_limits\[2\].default_limit is "ten"/,
      /^12:5 .*window is a duplicate of the key on line 11/,
      /^14:10 .*whole number/,
      /^15:30 .*no unit/,
      /^16:7 .*The variable KEY is not set/,
      /^19:18 .*"rate_limit_utilization > 80%"/,
      /^21:18 .*percentage between 0 and 100/,
      /^22:39 .*cache_ttl_override is "300". It has no unit/,
      /^24:19 .*endpoint is "api"/,
    ].map((shape) => expect.stringMatching(shape)),
  );
});

it.each([
  ["limit: 5", /^2:5 .*window is missing. Use a duration with a unit/],
  ["limit: 5, window: 60000", /no unit/],
  ["limit: 1.000, window: 1m", /whole number/],
  ["limit: , window: 1m", /limit is empty/],
  ["limit: 5, default_limit: 6, window: 1m", /same as limit/],
  ["limit: 5, window: 1m, blockFor: 1h", /Did you mean "block_for"/],
  ["limit: 5, window: 1m, key: user", /Did you mean "identify_by"/],
  ["limit: 5, window: 1m, identify_by: usr, overrides: { a: 1 }", /Did you mean "user"/],
  ["limit: 5, window: 1m, overrides: { a: 1 }", /or set identify_by/],
  ["limit: 5, window: 1m, scope: user, overrides: { “a”: 1 }", /curly quote/],
  ["limit: 5, window: 1m, scope: user, overrides: { __proto__: 1 }", /cannot be a name/],
  ["limit: 5, window: 1m, scope: user, overrides: { 7: 1, '7': 2 }", /duplicate/],
  ["limit: 5, window: 1m, scope: endpoint", /match is missing/],
  ["limit: 5, window: month, action: delay", /action is "delay". A calendar month/],
  ["limit: 5, window: 1m, action: delay, algorithm: sliding-log", /Only a leaky bucket/],
  ["limit: 5, window: 1m, action: reject, algorithm: leaky-bucket", /A leaky bucket delays/],
  ["limit: ${EMPTY}, window: 1m", /EMPTY is empty/],
  ["limit: 5, window: 1m, message: '${oops'", /Write a variable as/],
])("finds the one mistake in { %s }", (fields, shape) => {
  expect(check(oneRule(fields), { EMPTY: "" })).toEqual([expect.stringMatching(shape)]);
});

it.each([
  ["nothing", " \n# only a comment\n", /^1:1 The file is empty/],
  ["no rules", "rate_limits: []", /rate_limits is empty. List a rule/],
  ["a list at the top", "- limit: 5", /The file is a list/],
  ["a tab", "rate_limits:\n\t- limit: 5", /^2:1 A tab/],
  ["a tab further in", "rate_limits:\n  - limit: 5\n\twindow: 1m", /^3:1 A tab/],
  ["a Markdown fence", `\`\`\`yaml\n${GOOD}`, /^1:1 This is a Markdown fence/],
  ["a comment in JSON", '// Limits\n{\n\t"rate_limits": []\n}', /^1:1 Neither YAML nor JSON/],
  ["a store's timeout of 0", `store: { url: redis://a, timeout: 0 }\n${GOOD}`, /^1:35 .*above 0/],
  ["a store without a URL", `store: { prefix: a }\n${GOOD}`, /store.url is missing/],
  ["two documents", `${GOOD}---\n${GOOD}`, /^3:1 A second document/],
  ["twin rules", `${GOOD}  - { limit: 6, window: 60s }`, /^3:5 .*rule on line 2/],
  ["trust_proxy: true", `trust_proxy: true\n${GOOD}`, /number of proxies/],
  ["a slash in a password", `store: { url: "redis://me:12/3@host" }\n${GOOD}`, /under password/],
  [
    "triggers without a global rule",
    `${GOOD}degradation: { triggers: [{ condition: rate_limit_utilization > 5%, actions: [] }] }`,
    /scope: global/,
  ],
  ["an alias inside its anchor", "rate_limits: &a [*a]", /no "&" above/],
  ["endless nesting", "[".repeat(5000), /nests too deeply/],
])("refuses %s", (_name, text, shape) => {
  expect(check(text)).toEqual([expect.stringMatching(shape)]);
});

it("lets an override without a key hide no other mistake", () => {
  const overrides = 'overrides: { "": 4, a: { limit: 5, window: 1 } }';
  expect(check(oneRule(`scope: user, limit: 5, window: 1m, ${overrides}`))).toEqual(
    [/empty name/, /no unit/].map((shape) => expect.stringMatching(shape)),
  );
});

it("refuses an alias bomb", () => {
  const layers = Array.from(
    { length: 30 },
    (_, i) => `x-${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]`,
  );
  expect(check(`x-0: &a0 [1]\n${layers.join("\n")}`)).toEqual([
    expect.stringMatching(/Aliases expand/),
  ]);
});

it("names the file that it cannot read, and the cause", () => {
  const cause = (path: string) => failureOf(() => loadPolicy(path)).message.replace(path, "FILE");
  expect(cause(`${tempFolder()}/none.yaml`)).toMatch(/^FILE:1:1: There is no such file/);
  expect(cause(tempFolder())).toMatch(/not a regular file/);
  expect(cause(tempFile("big.yaml", GOOD + "#".repeat(5 * 2 ** 20)))).toMatch(/over 5 MB/);
  const latin1 = Buffer.from(oneRule("limit: 5, window: 1m, message: café"), "latin1");
  expect(cause(tempFile("old.yaml", latin1))).toMatch(/^FILE:2:38: .*Save the file as UTF-8/);
});

it("refuses its own options when they are wrong", () => {
  expect(() => loadPolicy(example("api.yaml"), { wach: true } as never)).toThrow(/"watch"/);
  expect(() => loadPolicy(undefined as never)).toThrow(/path is missing/);
});

it.each([
  `store: { url: "redis://:s3cret@no where" }\n${GOOD}`,
  `store: redis://:s3cret@host\n${GOOD}`,
  `store: { url: redis://host, pasword: s3cret }\n${GOOD}`,
  `store: { url: redis://host, password: "s3cret" x }\n${GOOD}`,
  `store: { url: redis://host, password: !s3cret }\n${GOOD}`,
  `store: { url: redis://host, password: *s3cret }\n${GOOD}`,
  oneRule("limit: 5, window: 1m, scope: user, overrides: { s3cret: many, s3cret: 2 }"),
  oneRule("limit: 5, window: 1m, scope: user, overrides: s3cret:5"),
  oneRule("limit: 5, window: 1m, scope: user, overrides: [{ s3cret: '${NONE}' }]"),
  oneRule("limit: 5, window: 1m, overrides: { '${SECRET}': 5 }"),
  oneRule("limit: 5, window: 1m, s3cret: 5"),
  oneRule("limit: ${SECRET}, window: 1m"),
])("prints no secret of %j", (text) => {
  const error = failureOf(() => parsePolicy(text, { env: { SECRET: "s3cret" } }));
  expect(inspect(error, { depth: 5 })).not.toMatch(/s3c/);
});

it("keeps a terminal's escapes out of its message", () => {
  const { message } = failureOf(() =>
    parsePolicy(oneRule('limit: "\\e[2J", window: 1m, "\\e": 1')),
  );
  expect(message).not.toContain("\u001b");
});

it("answers any damaged file with mistakes, or with options that core accepts", () => {
  const samples = ["api.yaml", "overload.yaml", "redis.json"].map((name) =>
    readFileSync(example(name), "utf8"),
  );
  const piece = fc.constantFrom(
    "",
    "\n",
    "  ",
    "- ",
    ": ",
    "[",
    "{",
    "}",
    '"',
    "#",
    "*a",
    "&a ",
    "${",
    "~",
    "0",
  );
  const edits = fc.array(fc.tuple(fc.nat(800), fc.nat(30), piece), { minLength: 1, maxLength: 3 });
  const property = fc.property(fc.constantFrom(...samples), edits, (sample, changes) => {
    const text = changes.reduce(
      (all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut),
      sample,
    );
    let options: ReturnType<typeof parsePolicy>["options"];
    try {
      options = parsePolicy(text, { env: {} }).options;
    } catch (error) {
      expect(error).toMatchObject({
        code: "HEADGATE_INVALID_POLICY",
        message: expect.stringMatching(/^policy:\d+:\d+: /),
      });
      return;
    }
    createHttpLimiter({ ...options, degradation: { ...options.degradation, routes: [] } });
  });
  fc.assert(property, { seed: 6, numRuns: 1000 });
});
