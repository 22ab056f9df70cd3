import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { importPolicy, parsePolicy } from "headgate/policy";
import { describe, expect, it } from "vitest";
import { type Directive, parseNginx } from "../../packages/policy/src/import/nginx/parse.js";
import { example, imported, mistakesOf, summarize, tempFile, tempFolder } from "./support.js";

const ZONES = `limit_req_zone $remote_addr zone=a:1m rate=5r/s;
limit_req_zone $server_name zone=b:1m rate=60r/m;`;
/** The server's body starts on line 3. */
const server = (body: string) => imported("nginx.conf", `${ZONES}\nserver { ${body} }`);
const USE_B = "location /b/ { limit_req zone=b; }";

describe("the conversion", () => {
  it("carries the example over, and lists the rest in the file too", () => {
    const { policy, dropped, yaml } = summarize(importPolicy(example("from-nginx.conf")));
    const ip = { identify_by: "source_ip" };
    const key = { identify_by: "header:x-api-key", if_missing: "skip" };
    expect(policy).toEqual({
      skip: ["/shop/status"],
      rate_limits: [
        {
          name: "site",
          match: "/shop/*",
          ...ip,
          limit: 20,
          window: "1s",
          capacity: 41,
          action: "reject",
        },
        {
          name: "exports",
          match: "/export",
          ...key,
          limit: 6,
          window: "1m",
          capacity: 3,
          action: "delay",
        },
        { name: "streams", match: "/video/*", ...ip, algorithm: "concurrency", limit: 3 },
      ],
    });
    expect(dropped).toMatch(/^22 "limit_rate 2m": [^\n]*$/);
    expect(yaml).toContain('# dropped, from-nginx.conf:22: "limit_rate 2m"');
    expect(parsePolicy(yaml).options.rules).toHaveLength(3);
  });

  it.each([
    ["$arg_Token", { identify_by: "query:Token", if_missing: "skip" }],
    ["$cookie_id", { identify_by: "cookie:id", if_missing: "skip" }],
    ["everyone", { identify_by: "global" }],
    [
      `"\${binary_remote_addr}:$http_user_agent"`,
      { identify_by: ["source_ip", "header:user-agent"] },
    ],
  ])("knows the key %s", (key, fields) => {
    const { rules } = imported("a.conf", `limit_conn_zone ${key} zone=c:1m; limit_conn c 2;`);
    expect(rules).toEqual([{ name: "c", ...fields, algorithm: "concurrency", limit: 2 }]);
  });

  it("makes one rule of a zone's equal uses, so that they share a count", () => {
    const { rules } = server(
      "location /x/ { limit_req zone=a; location /x/y/ {} } location =/z { limit_req zone=a; }",
    );
    expect(rules).toMatchObject([{ match: ["/x/*", "/z"], capacity: 1 }]);
  });

  it("inherits limits and dry runs, but not past a return", () => {
    const { policy } = server(
      "limit_req zone=a; limit_req_dry_run on; location /x/ {} location = /up { return 200; }",
    );
    expect(policy).toMatchObject({ skip: ["/up"], rate_limits: [{ name: "a", shadow: true }] });
    expect(policy).not.toHaveProperty("rate_limits.0.match");
  });

  it("never skips a location that holds a limited one", () => {
    const { policy, changed } = server(
      "location / { limit_req zone=a; } location /x/ {} location /x/y/ { limit_req zone=b; }",
    );
    expect(policy.skip).toBeUndefined();
    expect(changed).toMatch(
      /also count requests for "location \/x\/" \(line 3\), "location \/x\/y\/"/,
    );
  });

  it.each([
    [
      "dropped",
      "location ~ \\.php$ { limit_req zone=a; }",
      /3 match cannot express "location ~ \\.php\$"/,
    ],
    ["dropped", "location /u/:id { limit_req zone=a; }", /3 match cannot express/],
    ["dropped", "location @next { limit_req zone=a; }", /3 match cannot express/],
    ["dropped", "", /1 Nothing uses the zone "a"/],
    ["dropped", "limit_req zone=a; location / { limit_req zone=b; }", /3 No request reaches/],
    ["dropped", "limit_req_status 444;", /3 "limit_req_status 444"/],
    ["dropped", "set_real_ip_from 10.0.0.1;", /trust_proxy/],
    ["dropped", "include none/*.conf;", /3 No file here fits/],
    ["dropped", "} stream { server { limit_conn c 1; }", /3 "limit_conn" stands in "stream"/],
    [
      "dropped",
      "limit_req zone=m; } limit_req_zone $mapped zone=m:1m; server {",
      /No key stands for "\$mapped"/,
    ],
    [
      "changed",
      "limit_req zone=c; } limit_req_zone $cookie_sid zone=c:1m; server {",
      /finds "\$cookie_sid" in any case/,
    ],
    ["changed", "rewrite ^/old/(.*) /b/$1 last;", /3 Rewrites are not followed/],
    ["changed", "location /x/ { proxy_pass http://app/; }", /3 NGINX replaces \/x\//],
    ["changed", "limit_req zone=a burst=5 delay=2;", /only part of a burst/],
    ["changed", "location /x { limit_req zone=a; }", /longer names/],
    ["changed", "location /x/ { limit_req zone=b burst=1; }", /no longer share a count/],
    ["changed", "location /x/ { limit_req zone=a; return 200; }", /return answers first/],
    ["changed", "} server {", /host or port/],
    [
      "changed",
      "limit_req zone=s; } limit_req_zone x zone=s:1m rate=1r/m; server {",
      /down to 0.96/,
    ],
  ] as const)("lists as %s: %s", (kind, body, note) => {
    expect(server(`${USE_B} ${body}`)[kind]).toMatch(note);
  });

  it.each([
    ["location /up/ {}", true],
    ["location ^~ /up/ { location ~ cgi$ { limit_req zone=a; } }", true],
    ["location ^~ /up/ {}", false],
    ["location = /up {}", false],
  ])("says whether skipping %s loses a regular expression's limit", (free, isLost) => {
    const limited = "location / { limit_req zone=a; } location ~ php$ { limit_req zone=a; }";
    const { policy, dropped } = server(`${limited} ${free}`);
    expect(policy.skip).toHaveLength(1);
    expect(/skip exempts .* that "location ~ /.test(dropped)).toBe(isLost);
  });

  it("has no note on a redirect, or on a proxy_pass that keeps the path", () => {
    const kept =
      "location /x/ { proxy_pass http://app; } location /y/ { proxy_pass http://app/y/; }";
    const { changed } = server(`${USE_B} ${kept} rewrite ^/a /b permanent; rewrite ^/c https://d;`);
    expect(changed).not.toMatch(/Rewrites|replaces/);
  });

  it("finds a limit in a file with a stock name", () => {
    const path = tempFile(
      "main.conf",
      `${ZONES} server { location /x/ { include proxy_params; } }`,
    );
    writeFileSync(join(path, "../proxy_params"), "limit_req zone=a;");
    expect(importPolicy(path).policy.rate_limits).toMatchObject([{ name: "a", match: "/x/*" }]);
  });

  it("follows includes, and names the file of each note", () => {
    const folder = tempFolder();
    mkdirSync(join(folder, "sites"));
    writeFileSync(join(folder, "sites/a.conf"), `server { limit_rate 1k; ${USE_B} }`);
    writeFileSync(join(folder, "sites/a.conf.old"), "{{{");
    writeFileSync(
      join(folder, "main.conf"),
      `http { ${ZONES} include mime.types; include sites/*.conf; }`,
    );
    const { policy, notes } = importPolicy(join(folder, "main.conf"));
    expect(policy.rate_limits).toMatchObject([{ match: "/b/*" }]);
    expect(notes).toContainEqual(
      expect.objectContaining({ file: join(folder, "sites/a.conf"), line: 1, column: 10 }),
    );
  });

  it.each([
    ["server {\n  location / {\n}", /^1:1 This block is never closed/],
    ["a b;\n}", /^2:1 Remove this "}"/],
    ["server { listen 80 }", /^1:10 .*Add its ";"/],
    ['a "b;', /^1:3 This quote is never closed/],
    ["limit_req zone=a;", /No limit_req_zone defines "a"/],
    ["limit_req_zone $a zone=a:1m rate=5r/h;", /Write it as/],
    [`${ZONES}\nlimit_req zone=a burst=5\nproxy_pass x;`, /^3:1 Write it as/],
    ["include a.conf;", /includes itself/],
    ["server { listen 80; }", /has no limit_req or limit_conn/],
  ])("refuses %j", (text, shape) => {
    expect(mistakesOf(() => imported("a.conf", text))).toEqual([expect.stringMatching(shape)]);
  });
});

describe("the parser", () => {
  type Plain = { words: string[]; block?: Plain[] | undefined };
  const plain = (list: Directive[]): Plain[] =>
    list.map(({ name, args, block }) => ({ words: [name, ...args], block: block && plain(block) }));

  it("reads comments, variables and Lua as NGINX does", () => {
    const text = `a b#c \${d}e; # f; {\nx_by_lua_block { t = { "}" } -- don't }\n s = [[}]] }\ng;`;
    const words = plain(parseNginx(text, "")).map((each) => each.words);
    expect(words).toEqual([["a", "b#c", `\${d}e`], ["x_by_lua_block"], ["g"]]);
  });

  it("gives back any tree, however it is spaced and quoted", () => {
    const word = fc.string({ unit: fc.constantFrom(..."ab/=$ ;{}#\"'\\\né") });
    const { tree } = fc.letrec<{ tree: Plain[] }>((tie) => ({
      tree: fc.array(
        fc.record({
          words: fc.array(word, { minLength: 1, maxLength: 3 }),
          block: fc.option(tie("tree"), { nil: undefined, maxDepth: 3, depthIdentifier: "block" }),
        }),
        { maxLength: 3 },
      ),
    }));
    const gaps = fc.constantFrom(" ", "\t", "\r\n", " # ;{'\n");
    const property = fc.property(tree, gaps, fc.constantFrom('"', "'"), (list, gap, mark) => {
      const spell = (text: string) =>
        /^[ab/=é]+$/.test(text) ? text : mark + text.replace(/["'\\]/g, "\\$&") + mark;
      const write = (items: Plain[]): string =>
        items
          .map(
            ({ words, block }) => words.map(spell).join(gap) + (block ? `{${write(block)}}` : ";"),
          )
          .join(gap);
      expect(plain(parseNginx(write(list), ""))).toEqual(list);
    });
    fc.assert(property, { seed: 6, numRuns: 500 });
  });
});

it.each([
  ["from-nginx.conf", ["", ";", "{", "}", '"', "\\", "#", "$", " ~ ", "=", "location ", "0", "\n"]],
  ["from-kong.yaml", ["", "\n", "  ", "- ", ": ", "[]", "{}", "~", "0", "${", " route: x\n"]],
])("answers a damaged %s with mistakes, or with a policy that loads", (name, pieces) => {
  const sample = readFileSync(example(name), "utf8");
  const path = tempFile(name, "");
  const edit = fc.tuple(fc.nat(sample.length), fc.nat(12), fc.constantFrom(...pieces));
  const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), (edits) => {
    writeFileSync(
      path,
      edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), sample),
    );
    let yaml: string;
    try {
      yaml = importPolicy(path).yaml;
    } catch (error) {
      expect(error).toHaveProperty("code", "HEADGATE_INVALID_POLICY");
      return;
    }
    const env = Object.fromEntries([...yaml.matchAll(/\$\{(\w+)/g)].map(([, each]) => [each, "1"]));
    expect(parsePolicy(yaml, { env }).options.rules).not.toHaveLength(0);
  });
  fc.assert(property, { seed: 6, numRuns: 600 });
});
