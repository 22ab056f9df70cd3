import {
  accounting,
  type Charge,
  type Correction,
  type MemoryStore,
  memoryStore,
  stopsCall,
} from "@headgate/core";
import type { Question } from "../link/wire.js";
import type { KnownUsage, Sighting } from "./known-usage.js";

export const WHEN_DOWN = ["local", "allow", "refuse"] as const;
export type WhenDown = (typeof WHEN_DOWN)[number];

const RETRY_AFTER_OUTAGE = 1000;

/**
 * Decides while Redis cannot. Under "local", a key whose usage is known goes on from there, so that
 * whoever was being refused stays refused; every other key starts afresh in a memory store.
 */
export class StandIn {
  readonly #whenDown: WhenDown;
  readonly #known: KnownUsage;
  readonly #memory: MemoryStore;
  readonly #spentFrom = new WeakMap<Charge, Sighting>();

  constructor(whenDown: WhenDown, known: KnownUsage, clock: (() => number) | undefined) {
    this.#whenDown = whenDown;
    this.#known = known;
    this.#memory = memoryStore({ clock });
  }

  decide(question: Question, charges: readonly Charge[]): void {
    for (const charge of charges) clear(charge);
    if (this.#whenDown === "local") this.#limit(question, charges);
    else for (const charge of charges) this.#wave(charge);
  }

  /** For a charge that was decided here. */
  correct(correction: Correction): void {
    const sighting = this.#spentFrom.get(correction.charge);
    if (sighting === undefined) this.#memory.correct([correction]);
    else accounting.correct(correction, sighting.usage, this.#timeOf(sighting));
  }

  /** For a charge that was decided here. */
  renew(charge: Charge): void {
    this.#memory.renew([charge]);
  }

  reset(rule: string, key: string): void {
    this.#memory.reset(rule, key);
  }

  #wave(charge: Charge): void {
    const refuses = this.#whenDown === "refuse";
    charge.refusal = refuses ? "outage" : undefined;
    charge.at = Date.now();
    charge.remaining = refuses ? 0 : charge.quota.capacity;
    charge.resetMs = charge.retryAfterMs = refuses ? RETRY_AFTER_OUTAGE : 0;
  }

  #limit(question: Question, charges: readonly Charge[]): void {
    const seen = charges.flatMap((charge) => {
      const sighting = this.#sightingOf(charge);
      return sighting ? [{ charge, sighting, now: this.#timeOf(sighting) }] : [];
    });
    const unseen = charges.filter((charge) => !seen.some((each) => each.charge === charge));
    for (const { charge, sighting, now } of seen) accounting.judge(charge, sighting.usage, now);
    this.#memory.peek(unseen);

    const spends = question === "consume" && !charges.some(stopsCall);
    // Consuming a charge that is refused spends nothing, and starts its block.
    const consumed = spends ? unseen : unseen.filter((charge) => charge.refusal !== undefined);
    if (question !== "peek") this.#memory.consume(consumed);
    for (const { charge, sighting, now } of seen) {
      sighting.trustedUntil = -Infinity;
      if (spends && charge.refusal === undefined) {
        accounting.spend(charge, sighting.usage, now);
        this.#spentFrom.set(charge, sighting);
      } else if (question !== "peek") accounting.startBlock(charge, sighting.usage, now);
      accounting.report(charge, sighting.usage, now);
    }
  }

  #sightingOf({ rule, key, quota }: Charge): Sighting | undefined {
    const sighting = this.#known.find(rule.name, key);
    if (sighting === undefined) return undefined;
    if (sighting.usage.blockedUntil > this.#timeOf(sighting)) return sighting;
    // Slots are freed in Redis, unheard of here, so their last count would refuse for too long.
    const carriesOver = quota.algorithm.name !== "concurrency" && quota.limit !== Infinity;
    return carriesOver && sighting.quota?.series === quota.series ? sighting : undefined;
  }

  #timeOf(sighting: Sighting): number {
    return Math.floor(this.#known.now() + sighting.clockOffset);
  }
}

function clear(charge: Charge): void {
  charge.storeDown = true;
  charge.retryAfterMs = 0;
}
