import { isDeepStrictEqual } from "node:util";
import { type RedisStore, redisStore } from "@headgate/redis";
import type { StoreSettings } from "../format/options.js";

/** Requests that a replaced store admitted still refund and release through it. */
const RETIREMENT_MS = 60_000;

/** Holds a policy's Redis store through reloads, for as long as its settings stay the same. */
export class StoreKeeper {
  #settings: StoreSettings | undefined;
  #store: RedisStore | undefined;
  readonly #retiring = new Map<RedisStore, NodeJS.Timeout>();

  storeFor(settings: StoreSettings | undefined): RedisStore | undefined {
    if (isDeepStrictEqual(settings, this.#settings)) return this.#store;
    const store = settings && redisStore(settings);
    if (this.#store !== undefined) this.#retire(this.#store);
    this.#settings = settings;
    this.#store = store;
    return store;
  }

  async close(): Promise<void> {
    await Promise.all([
      this.#store?.close(),
      ...[...this.#retiring.keys()].map((each) => this.#end(each)),
    ]);
  }

  #retire(store: RedisStore): void {
    this.#retiring.set(store, setTimeout(() => void this.#end(store), RETIREMENT_MS).unref());
  }

  #end(store: RedisStore): Promise<void> {
    clearTimeout(this.#retiring.get(store));
    this.#retiring.delete(store);
    return store.close();
  }
}
