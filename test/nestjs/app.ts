import { Module, type ModuleMetadata } from "@nestjs/common";
import { type AbstractHttpAdapter, NestFactory } from "@nestjs/core";
import { ExpressAdapter } from "@nestjs/platform-express";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { onTestFinished } from "vitest";

export const HOST = "127.0.0.1";
export const ONE = { limit: 1, window: "1h" } as const;
export const TWO = { limit: 2, window: "1h" } as const;

export type Trust = boolean | typeof HOST;

export const EXPRESS = {
  name: "Express",
  adapter(trust: Trust = false): AbstractHttpAdapter {
    const adapter = new ExpressAdapter();
    adapter.set("trust proxy", trust);
    return adapter;
  },
};

export const FASTIFY = {
  name: "Fastify",
  adapter: (trustProxy: Trust = false): AbstractHttpAdapter => new FastifyAdapter({ trustProxy }),
};

export const PLATFORMS = [EXPRESS, FASTIFY];

type App = Awaited<ReturnType<typeof create>>;

export function moduleOf(metadata: ModuleMetadata) {
  @Module(metadata)
  class AppModule {}
  return AppModule;
}

function create(adapter: AbstractHttpAdapter, metadata: ModuleMetadata, errors: unknown[]) {
  const logger = { log() {}, warn() {}, error: (error: unknown) => errors.push(error) };
  const options = { logger, abortOnError: false, forceCloseConnections: true };
  return NestFactory.create(moduleOf(metadata), adapter, options);
}

/** Runs an app until the calling test ends. `errors` is what Nest has logged as an error. */
export async function startApp(
  adapter: AbstractHttpAdapter,
  metadata: ModuleMetadata,
  prepare?: (app: App) => unknown,
) {
  const errors: unknown[] = [];
  const app = await create(adapter, metadata, errors);
  onTestFinished(() => app.close());
  prepare?.(app);
  await app.listen(0, HOST);
  const url = await app.getUrl();
  const get = (path: string, headers = {}) => fetch(url + path, { headers });

  async function statuses(...paths: string[]) {
    const seen = [];
    for (const path of paths) {
      const response = await get(path);
      await response.arrayBuffer();
      seen.push(response.status);
    }
    return seen;
  }

  return { app, url, errors, get, statuses };
}

/** A promise that the test resolves by hand. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
