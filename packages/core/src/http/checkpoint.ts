import { andThen, type MaybePromise } from "../support/maybe-promise.js";
import { type Outcome, PASS } from "./answer/outcome.js";
import { enforce } from "./enforce.js";
import type { AnyExchange } from "./exchange.js";
import type { Phase } from "./rules/phase.js";
import { groupRules, type RuleSet } from "./rules/rule-set.js";
import type { Ruling, Scope } from "./scope.js";

/** The rules of one scope that are checked at one point in a request's life. */
export class Checkpoint<X extends AnyExchange = AnyExchange> {
  readonly #scope: Scope;
  readonly #phases: readonly Phase[];
  #ruling: Ruling | undefined;
  #ruleSets: readonly RuleSet[] = [];

  constructor(scope: Scope, phases: readonly Phase[]) {
    this.#scope = scope;
    this.#phases = phases;
  }

  /** True if it will never have a rule, so that an adapter can leave its hook out. */
  get isEmpty(): boolean {
    return !this.#scope.isLive && this.ruleSets().length === 0;
  }

  /**
   * Decides, charges and sets the headers. Gives a promise only if the store, one of the user's
   * functions or a leaky bucket makes it wait. An error from such a function is passed on.
   */
  check(exchange: X): MaybePromise<Outcome> {
    return enforceInTurn(this.ruleSets(), exchange, 0);
  }

  /** @internal */
  ruleSets(): readonly RuleSet[] {
    const ruling = this.#scope.ruling();
    if (ruling !== this.#ruling) {
      const due = ruling.rules.filter((rule) => this.#phases.includes(rule.phase));
      this.#ruleSets = groupRules(due, ruling.rules);
      this.#ruling = ruling;
    }
    return this.#ruleSets;
  }
}

function enforceInTurn(
  sets: readonly RuleSet[],
  exchange: AnyExchange,
  index: number,
): MaybePromise<Outcome> {
  if (sets.length === 0) return PASS;
  const outcome = enforce(sets[index], exchange);
  if (index === sets.length - 1) return outcome;
  return andThen(outcome, (each) =>
    each === PASS ? enforceInTurn(sets, exchange, index + 1) : each,
  );
}
