import type { Charge, Correction, Logger, MaybePromise, Store } from "@headgate/core";
import { type RedisStore, redisStore } from "@headgate/redis";
import type { StoreSettings } from "../format/options.js";

const IDLE_MS = 60_000;

/**
 * The Redis store that one version of a file names. A later version may name another while this one
 * is still in use: by open requests, or by a limiter that refused that version. So a retired store
 * hangs up only when idle, and connects again if it is called.
 */
export class FileStore implements Store {
  readonly synchronous = false;

  #redis: RedisStore | undefined;
  #logger: Logger | undefined;
  #idle: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(readonly settings: StoreSettings) {
    this.#redis = redisStore(settings);
  }

  consume(charges: readonly Charge[]): MaybePromise<void> {
    return this.#use().consume(charges);
  }

  peek(charges: readonly Charge[]): Promise<void> {
    return this.#use().peek(charges);
  }

  correct(corrections: readonly Correction[]): Promise<void> {
    return this.#use().correct(corrections);
  }

  renew(charges: readonly Charge[]): Promise<void> {
    return this.#use().renew(charges);
  }

  reset(rule: string, key: string): Promise<void> {
    return this.#use().reset(rule, key);
  }

  block(rule: string, key: string, duration: number): Promise<void> {
    return this.#use().block(rule, key, duration);
  }

  useLogger(logger: Logger): void {
    this.#logger ??= logger;
    this.#redis?.useLogger(logger);
  }

  retire(): void {
    this.#idle = setTimeout(() => {
      void this.#redis?.close();
      this.#redis = undefined;
    }, IDLE_MS).unref();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#redis?.close();
  }

  #use(): RedisStore {
    this.#idle?.refresh();
    this.#redis ??= redisStore({ ...this.settings, logger: this.#logger });
    // After `close`, a late call finds a closed store, and leaves no connection behind.
    if (this.#isClosed) void this.#redis.close();
    return this.#redis;
  }
}
