import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { redisBinary } from "./redis-binary.js";

export interface RedisOptions {
  /** Default: a free one. */
  port?: number;
  /** Further lines of redis.conf, such as `"maxmemory 2mb"`. */
  config?: readonly string[];
  /** Runs a Sentinel in place of a data server. */
  sentinel?: boolean;
}

export const HOST = "127.0.0.1";

const running = new Set<ChildProcess>();
process.once("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

/** Starts a real server on a loopback port, and resolves once it accepts connections. */
export async function startRedis(options: RedisOptions = {}): Promise<RedisServer> {
  const server = new RedisServer(options.port ?? (await freePort()), options);
  await server.start();
  return server;
}

/** Below the range for outgoing connections, so that none takes it while a server is down. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  const probe = createServer().listen(port, HOST);
  try {
    await once(probe, "listening");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(probe.close(), "close");
  return port;
}

export class RedisServer {
  readonly host = HOST;
  readonly port: number;
  readonly url: string;
  readonly #folder = mkdtempSync(join(tmpdir(), "headgate-redis-"));
  readonly #args = [join(this.#folder, "redis.conf")];
  #child: ChildProcess | undefined;

  constructor(port: number, { config = [], sentinel = false }: RedisOptions) {
    this.port = port;
    this.url = `redis://${HOST}:${port}`;
    const lines = [`bind ${HOST}`, `port ${port}`, ...(sentinel ? [] : ['save ""']), ...config];
    writeFileSync(this.#args[0], `${lines.join("\n")}\n`);
    if (sentinel) this.#args.push("--sentinel");
  }

  /** Starts the server again after `kill`: on the same port, and empty. */
  start(): Promise<void> {
    const child = spawn(redisBinary(), this.#args, { cwd: this.#folder });
    this.#child = child;
    running.add(child);
    return new Promise((resolve, reject) => {
      let log = "";
      const read = (chunk: Buffer): void => {
        log = `${log.slice(-2000)}${chunk}`;
        if (/Ready to accept connections|Sentinel ID is/i.test(log)) resolve();
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.once("error", reject);
      child.once("close", () => {
        running.delete(child);
        reject(new Error(`Redis did not start:\n${log}`));
      });
    });
  }

  /** Ends the process as a crash would. */
  async kill(): Promise<void> {
    const child = this.#child;
    if (child === undefined || !running.has(child)) return;
    child.kill("SIGKILL");
    await once(child, "close");
  }

  /** Connections stay open, and nothing answers. */
  freeze(): void {
    this.#child?.kill("SIGSTOP");
  }

  thaw(): void {
    this.#child?.kill("SIGCONT");
  }

  /** Ends the server for good, and removes its files. */
  async stop(): Promise<void> {
    await this.kill();
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
