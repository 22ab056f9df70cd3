import { isDeepStrictEqual } from "node:util";
import type { Store } from "@headgate/core";
import type { StoreSettings } from "../format/options.js";
import { FileStore } from "./file-store.js";

/** Holds a policy's Redis store through reloads, for as long as its settings stay the same. */
export class StoreKeeper {
  readonly #all: FileStore[] = [];
  #current: FileStore | undefined;

  storeFor(settings: StoreSettings | undefined): Store | undefined {
    if (isDeepStrictEqual(settings, this.#current?.settings)) return this.#current;
    const store = settings && new FileStore(settings);
    if (store !== undefined) this.#all.push(store);
    this.#current?.retire();
    this.#current = store;
    return store;
  }

  async close(): Promise<void> {
    await Promise.all(this.#all.map((store) => store.close()));
  }
}
