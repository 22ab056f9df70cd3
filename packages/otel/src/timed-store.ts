import type { Charge, Store } from "@headgate/core";

/** The same store, reporting how long each decision takes and whether it failed. */
export function timedStore(
  store: Store,
  report: (milliseconds: number, hasFailed: boolean) => void,
): Store {
  return {
    synchronous: false,
    async consume(charges: readonly Charge[]): Promise<void> {
      const start = performance.now();
      let hasFailed = true;
      try {
        await store.consume(charges);
        hasFailed = charges.some((charge) => charge.storeDown);
      } finally {
        report(performance.now() - start, hasFailed);
      }
    },
    peek: (charges) => store.peek(charges),
    correct: (corrections) => store.correct(corrections),
    renew: (charges) => store.renew(charges),
    reset: (rule, key) => store.reset(rule, key),
    block: (rule, key, duration) => store.block(rule, key, duration),
    useLogger: (logger) => store.useLogger?.(logger),
  };
}
