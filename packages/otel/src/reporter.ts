import {
  type Decision,
  inBackground,
  type MemoryStore,
  type Store,
  Warnings,
} from "@headgate/core";
import { type MeterProvider, metrics } from "@opentelemetry/api";
import { Metrics } from "./metrics.js";
import { timedStore } from "./timed-store.js";

/** Reports the figures of any number of limiters to one meter provider. */
export class Reporter {
  readonly #provider: MeterProvider | undefined;
  readonly #memoryStores = new Set<MemoryStore>();
  readonly #timedStores = new WeakMap<Store, Store>();
  #metrics: Metrics | undefined;

  constructor(provider: MeterProvider | undefined) {
    this.#provider = provider;
  }

  decided(decision: Decision): void {
    this.#instruments().decided(decision);
  }

  /** One wrapper for each store, so that core still sees when two limiters share it. */
  watch(store: Store, warnings: Warnings): Store {
    if ("evictions" in Object(store)) this.#memoryStores.add(store as MemoryStore);
    if (store.synchronous !== false) return store;
    const timed =
      this.#timedStores.get(store) ??
      timedStore(store, (milliseconds, hasFailed) =>
        inBackground(
          () => this.#instruments().storeAnswered(milliseconds, hasFailed),
          (error) => warnings.failure("observer-failed", "Recording a metric", error),
        ),
      );
    this.#timedStores.set(store, timed);
    return timed;
  }

  /** Made at the first decision: instruments made before the SDK starts would never report. */
  #instruments(): Metrics {
    this.#metrics ??= new Metrics(
      (this.#provider ?? metrics).getMeter("headgate"),
      this.#memoryStores,
    );
    return this.#metrics;
  }
}
