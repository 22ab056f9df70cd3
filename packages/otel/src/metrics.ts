import type { Decision, MemoryStore, RuleDecision } from "@headgate/core";
import type { Counter, Histogram, Meter, ObservableResult } from "@opentelemetry/api";

const STORE_BUCKETS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1];
const DELAY_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

interface Tally {
  allowed: number;
  refused: number;
}

/** Headgate's instruments. Their only labels are rule names and fixed words, never a client's key. */
export class Metrics {
  readonly #enforced = new Map<string, Tally>();
  readonly #shadowed = new Map<string, Tally>();
  readonly #delays: Histogram;
  readonly #storeDuration: Histogram;
  readonly #storeFailures: Counter;
  readonly #multipliers = new Map<string, number>();
  #degradationLevel: number | undefined;

  constructor(meter: Meter, memoryStores: ReadonlySet<MemoryStore>) {
    // Tallied here and read at collection: a plain counter would hash its labels on every request.
    meter
      .createObservableCounter("headgate.decisions", {
        description: "Decisions, by rule and outcome",
      })
      .addCallback((result) => {
        observeTallies(result, this.#enforced, false);
        observeTallies(result, this.#shadowed, true);
      });
    this.#delays = meter.createHistogram("headgate.delay", {
      description: "Time that a leaky bucket holds an admitted request",
      unit: "s",
      advice: { explicitBucketBoundaries: DELAY_BUCKETS },
    });
    this.#storeDuration = meter.createHistogram("headgate.store.duration", {
      description: "Time that the shared store takes to decide",
      unit: "s",
      advice: { explicitBucketBoundaries: STORE_BUCKETS },
    });
    this.#storeFailures = meter.createCounter("headgate.store.failures", {
      description: "Decisions that the shared store failed to make",
    });

    const total = (figure: "size" | "evictions"): number =>
      [...memoryStores].reduce((sum, store) => sum + store[figure], 0);
    meter
      .createObservableGauge("headgate.keys", { description: "Keys held by memory stores" })
      .addCallback((result) => result.observe(total("size")));
    meter
      .createObservableCounter("headgate.keys.evicted", {
        description: "Keys dropped for room before they expired",
      })
      .addCallback((result) => result.observe(total("evictions")));
    meter
      .createObservableGauge("headgate.adaptive.multiplier", {
        description: "What a rule's limit was last multiplied by",
      })
      .addCallback((result) => {
        for (const [rule, multiplier] of this.#multipliers) result.observe(multiplier, { rule });
      });
    meter
      .createObservableGauge("headgate.degradation.level", {
        description: "Degradation levels passed at the last decision",
      })
      .addCallback((result) => {
        if (this.#degradationLevel !== undefined) result.observe(this.#degradationLevel);
      });
  }

  decided(decision: Decision): void {
    this.#degradationLevel = decision.degradation?.level ?? this.#degradationLevel;
    // A shadow rule is listed here too, but it is announced in a call of its own.
    const rules = decision.rules?.filter((each) => !each.shadow) ?? [decision];
    for (const each of rules) {
      if (each.multiplier !== undefined) this.#multipliers.set(each.rule, each.multiplier);
      // A rule with room has admitted nothing if another refused.
      if (each.allowed === decision.allowed) this.#count(each);
    }
  }

  storeAnswered(milliseconds: number, hasFailed: boolean): void {
    this.#storeDuration.record(milliseconds / 1000);
    this.#storeFailures.add(hasFailed ? 1 : 0);
  }

  #count({ rule, allowed, delayMs, shadow }: RuleDecision): void {
    const tallies = shadow ? this.#shadowed : this.#enforced;
    let tally = tallies.get(rule);
    if (tally === undefined) {
      tally = { allowed: 0, refused: 0 };
      tallies.set(rule, tally);
    }
    if (allowed) tally.allowed++;
    else tally.refused++;
    if (delayMs > 0 && !shadow) this.#delays.record(delayMs / 1000, { rule });
  }
}

function observeTallies(
  result: ObservableResult,
  tallies: ReadonlyMap<string, Tally>,
  shadow: boolean,
): void {
  for (const [rule, tally] of tallies) {
    for (const [outcome, count] of Object.entries(tally)) {
      if (count > 0) result.observe(count, { rule, outcome, shadow });
    }
  }
}
