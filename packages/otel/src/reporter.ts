import type { Decision, MemoryStore, Store } from "@headgate/core";
import { inBackground, type Warnings } from "@headgate/core/internal";
import { type MeterProvider, metrics } from "@opentelemetry/api";
import { Metrics } from "./metrics.js";
import { timedStore } from "./timed-store.js";

/** Reports the figures of any number of limiters to one meter provider. */
export class Reporter {
  readonly #provider: MeterProvider | undefined;
  readonly #memoryStores = new Set<MemoryStore>();
  readonly #timedStores = new WeakMap<Store, Store>();
  #current: { provider: MeterProvider; metrics: Metrics } | undefined;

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

  /** Made anew when the global provider changes: those from before the SDK starts never report. */
  #instruments(): Metrics {
    const provider = this.#provider ?? metrics.getMeterProvider();
    if (this.#current?.provider !== provider) {
      const meter = provider.getMeter("headgate");
      this.#current = { provider, metrics: new Metrics(meter, this.#memoryStores) };
    }
    return this.#current.metrics;
  }
}
