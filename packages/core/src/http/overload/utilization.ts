import type { Quota } from "../../algorithms/algorithm.js";
import { holdsSlots } from "../../limiter/settlement.js";
import { HIGHEST_COUNT } from "../../options/checks.js";
import { parseQuota } from "../../options/quota.js";
import { type DegradationState, FULL_SERVICE, type Level } from "../../overload/levels.js";
import { type Charge, type ChargedRule, createCharge } from "../../store/charge.js";
import type { Store } from "../../store/store.js";
import { andThen, type MaybePromise } from "../../support/maybe-promise.js";
import type { HttpCharge, HttpRule } from "../rules/http-rule.js";

/** A level is left only once utilization has stayed this far under it for this long. */
const MARGIN = 0.95;
export const HOLD_MS = 5000;

/** Follows how much of one rule's limit is in use, and says which levels that passes. */
export class Utilization {
  readonly #meterRule: ChargedRule;
  readonly #meterQuota: Quota;
  readonly #levels: readonly Level[];
  /** For each level, the store's time until which it holds. */
  readonly #heldUntil: number[];
  #state = FULL_SERVICE;
  #staleAt = 0;

  constructor(
    readonly rule: HttpRule,
    readonly quota: Quota,
    levels: readonly Level[],
  ) {
    this.#meterRule = {
      name: `${rule.name}#admitted`,
      blockFor: 0,
      shadow: true,
      provisional: false,
    };
    const window = `${quota.window}ms`;
    this.#meterQuota = parseQuota(
      { algorithm: "sliding-counter", limit: HIGHEST_COUNT, window },
      [],
    );
    this.#levels = levels;
    this.#heldUntil = levels.map(() => -Infinity);
  }

  /** Has the store decide the charges and, if the watched rule's is among them, takes a reading. */
  consume(store: Store, charges: readonly HttpCharge[]): MaybePromise<void> {
    const watched = charges.find(({ rule }) => rule.name === this.rule.name);
    if (watched === undefined) return store.consume(charges);
    watched.meter = this.#meterFor(watched);
    const decided = store.consume(watched.meter ? [...charges, watched.meter] : charges);
    return andThen(decided, () => this.#read(watched));
  }

  /**
   * A bucket's own usage is its backlog, which stays near 0 up to the full rate. So the cost
   * admitted is counted beside it, in the same store call, by a rule that never refuses.
   */
  #meterFor(charge: HttpCharge): Charge | undefined {
    if (holdsSlots(charge)) return undefined;
    return createCharge(this.#meterRule, charge.key, this.#meterQuota, charge.cost);
  }

  #read(charge: HttpCharge): void {
    const counter = charge.meter ?? charge;
    if (counter.refusal === "outage") return;
    const utilization = (counter.quota.capacity - counter.remaining) / charge.quota.limit;
    const current = this.#state.level;
    this.#state = FULL_SERVICE;
    this.#levels.forEach(({ above, state }, index) => {
      const threshold = index < current ? above * MARGIN : above;
      if (utilization > threshold) this.#heldUntil[index] = counter.at + HOLD_MS;
      if (counter.at < this.#heldUntil[index]) this.#state = state;
    });
    this.#staleAt = performance.now() + HOLD_MS + this.quota.window;
  }

  /** A request that the rule does not apply to gets the last reading, while that is recent. */
  state(): DegradationState {
    return this.#state.level > 0 && performance.now() < this.#staleAt ? this.#state : FULL_SERVICE;
  }
}
