import type { Charge } from "../store/charge.js";
import type { Decision } from "./decision.js";

// A constructor that returns its argument lets a subclass add a private field to a plain object.
// A WeakMap from decisions to charges would do the same at several times the cost of a decision.
// Extending null spares it the making of an object of its own.
class Existing extends null {
  constructor(target: object) {
    // biome-ignore lint/correctness/noConstructorReturn: the point of this class
    return target;
  }
}

/** Ties a decision to its charges, out of sight: it stays plain data and shows no key. */
export class Receipt extends Existing {
  readonly #charges: readonly Charge[];

  constructor(decision: Decision, charges: readonly Charge[]) {
    super(decision);
    this.#charges = charges;
  }

  static chargesOf(decision: Decision): readonly Charge[] | undefined {
    return #charges in decision ? decision.#charges : undefined;
  }
}
