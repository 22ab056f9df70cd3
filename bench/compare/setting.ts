import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { redisBinary } from "../../test/support/redis-binary.js";

const PLATFORM = ["ioredis", "express", "koa", "fastify", "@nestjs/core"];
const BENCH = new URL("../", import.meta.url);

/** The machine and every version, as a sentence or two. */
export function describeSetting(): string {
  const redis = /v=(\S+)/.exec(execFileSync(redisBinary(), ["--version"]).toString())?.[1];
  const platform = PLATFORM.map((name) => withVersion(name, "../node_modules"));
  const peers = Object.keys(manifest(".").devDependencies).map((name) =>
    withVersion(name, "node_modules"),
  );
  return (
    `${availableParallelism()} cores of ${cpus()[0].model}, shared by the subject, Redis and the ` +
    `load. Node.js ${process.versions.node}, Redis ${redis}, ${platform.join(", ")}. ` +
    `The peers: ${peers.join(", ")}.`
  );
}

function withVersion(name: string, folder: string): string {
  return `${name} ${manifest(`${folder}/${name}`).version}`;
}

function manifest(folder: string): { version: string; devDependencies: object } {
  return JSON.parse(readFileSync(new URL(`${folder}/package.json`, BENCH), "utf8"));
}
