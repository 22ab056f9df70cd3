import { type Charge, createCharge } from "../store/charge.js";
import type { Decision } from "./decision.js";

/** As much of a charge as settling it needs. */
export type Stub = Pick<Charge, "rule" | "key" | "quota" | "cost" | "spent" | "at">;

// A constructor that returns its argument lets a subclass add a private field to a plain object.
// A WeakMap from decisions to charges would do the same at several times the cost of a decision.
function Existing(target: object): object {
  return target;
}

/** Ties a decision to its charges, out of sight: it stays plain data and shows no key. */
export class Receipt extends (Existing as unknown as new (target: object) => object) {
  #charges: readonly Charge[] | Stub;

  constructor(decision: Decision, charges: readonly Charge[] | Stub) {
    super(decision);
    this.#charges = charges;
  }

  static chargesOf(decision: Decision): readonly Charge[] | undefined {
    if (!(#charges in decision)) return undefined;
    const kept = decision.#charges;
    if (!("rule" in kept)) return kept;
    decision.#charges = [{ ...createCharge(kept.rule, kept.key, kept.quota, kept.cost), ...kept }];
    return decision.#charges;
  }
}
