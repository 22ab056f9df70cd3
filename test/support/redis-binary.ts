import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const CACHE = fileURLToPath(new URL("../../.cache/redis", import.meta.url));
const FETCHED = join(CACHE, "bin", "redis-server");

const INSTALL_HELP = `The tests need a Redis server, and found none that runs. Install one:
  Debian, Ubuntu:  sudo apt-get install redis-server
  macOS:           brew install redis
or set HEADGATE_REDIS_SERVER to the path of a redis-server or valkey-server.`;

/** The server that the tests run: the one named in the environment, on PATH, or fetched. */
export function redisBinary(): string {
  const chosen = process.env.HEADGATE_REDIS_SERVER;
  if (!chosen) return ["redis-server", "valkey-server", FETCHED].find(runs) ?? fetchServer();
  if (runs(chosen)) return chosen;
  throw new Error(`HEADGATE_REDIS_SERVER is ${JSON.stringify(chosen)}, which does not run.`);
}

function runs(binary: string): boolean {
  return spawnSync(binary, ["--version"]).status === 0;
}

function fetchServer(): string {
  console.log(`No redis-server or valkey-server on PATH. Fetching one into ${CACHE}`);
  const failures: string[] = [];
  for (const fetch of [fetchWithMicromamba, fetchWithApt]) {
    rmSync(CACHE, { recursive: true, force: true });
    try {
      fetch();
      execFileSync(FETCHED, ["--version"], { stdio: "pipe" });
      return FETCHED;
    } catch (error) {
      failures.push(`  ${(error as Error).message.trim()}`);
    }
  }
  throw new Error(`${INSTALL_HELP}\nFetching one failed:\n${failures.join("\n")}`);
}

function fetchWithMicromamba(): void {
  const source = ["--override-channels", "-c", "conda-forge", "redis-server=7"];
  execFileSync("micromamba", ["create", "-y", "-p", CACHE, ...source], { stdio: "pipe" });
}

/** Needs no root: the package lists and the unpacked files all stay in the cache folder. */
function fetchWithApt(): void {
  const lists = join(CACHE, "lists");
  mkdirSync(join(lists, "partial"), { recursive: true });
  const run = (command: string, ...args: string[]): string =>
    execFileSync(command, args, { cwd: CACHE, stdio: "pipe", encoding: "utf8" });
  const apt = (...args: string[]): string =>
    run("apt-get", "-o", `Dir::State::Lists=${lists}`, "-o", `Dir::Cache=${CACHE}`, ...args);

  apt("update");
  const plan = apt("install", "--simulate", "--no-install-recommends", "redis-tools");
  const missing = [...plan.matchAll(/^Inst (\S+)/gm)].map((match) => match[1]);
  apt("download", ...new Set(["redis-tools", ...missing]));
  for (const file of readdirSync(CACHE).filter((name) => name.endsWith(".deb"))) {
    run("dpkg", "-x", file, ".");
  }
  rmSync(lists, { recursive: true });

  // Debian ships one program, which is the server when it is called by that name.
  symlinkSync("redis-check-rdb", join(CACHE, "usr", "bin", "redis-server"));
  const launcher = `#!/bin/sh
root="\${0%/*}/.."
for libraries in "$root"/usr/lib/*-linux-*; do export LD_LIBRARY_PATH="$libraries"; done
exec "$root/usr/bin/redis-server" "$@"
`;
  mkdirSync(join(CACHE, "bin"));
  writeFileSync(FETCHED, launcher, { mode: 0o755 });
}
