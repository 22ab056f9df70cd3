import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { runCommand } from "headgate/cli";
import { afterAll, expect } from "vitest";

export const START = Date.UTC(2025, 0, 6, 12);

const folder = mkdtempSync(join(tmpdir(), "headgate-cli-"));
let files = 0;
afterAll(() => rmSync(folder, { recursive: true }));

export function newPath(name: string) {
  return join(folder, `${files++}-${name}`);
}

export function file(name: string, content: string | Buffer) {
  const path = newPath(name);
  writeFileSync(path, content);
  return path;
}

export function policy(rules: object[], shared: object = {}) {
  return file("policy.json", JSON.stringify({ rate_limits: rules, ...shared }, null, 1));
}

export async function headgate(args: string[], { stdin = Buffer.alloc(0), isTTY = false } = {}) {
  const output = { stdout: "", stderr: "" };
  const collect = (name: keyof typeof output) =>
    new Writable({
      write(chunk, _encoding, done) {
        output[name] += chunk;
        done();
      },
    });
  const code = await runCommand(args, {
    stdin: Readable.from([stdin]),
    stdout: collect("stdout"),
    stderr: Object.assign(collect("stderr"), { isTTY }),
  });
  return { code, ...output };
}

export async function json(args: string[]) {
  const { code, stdout } = await headgate([...args, "--json"]);
  expect(code, stdout).toBe(0);
  return JSON.parse(stdout);
}

/** A line of the combined format, `second`s after `START`. */
export function line(
  second: number,
  ip = "198.51.100.1",
  { request = "GET /", status = 200, user = "-", tail = "" } = {},
) {
  const [, day, month, year, clock] = new Date(START + second * 1000).toUTCString().split(" ");
  const time = `${day}/${month}/${year}:${clock} +0000`;
  return `${ip} - ${user} [${time}] "${request} HTTP/1.1" ${status} 512 "-" "curl/8.5"${tail}`;
}

export function log(lines: (string | object)[]) {
  const texts = lines.map((each) => (typeof each === "string" ? each : JSON.stringify(each)));
  return file("access.log", `${texts.join("\n")}\n`);
}

export function times<T>(count: number, make: (index: number) => T) {
  return Array.from({ length: count }, (_item, index) => make(index));
}

export function seeded(seed: number) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}
