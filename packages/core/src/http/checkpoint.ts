import { andThen, isPromise, type MaybePromise } from "../support/maybe-promise.js";
import { type Outcome, PASS } from "./answer/outcome.js";
import { enforce, passUncounted } from "./enforce.js";
import type { AnyExchange } from "./exchange.js";
import { admissionFor } from "./overload/admission.js";
import type { Phase } from "./rules/phase.js";
import { groupRules } from "./rules/rule-set.js";
import type { Ruling, Scope } from "./scope.js";
import { joinVisit, type Visit } from "./visit.js";

/** Chooses a checkpoint's rules. Degradation's own check counts as a plain late rule. */
export type RuleTest = (rule: {
  phase: Phase;
  holdsSlots: boolean;
  provisional: boolean;
}) => boolean;

type Step = (exchange: AnyExchange, visit: Visit) => MaybePromise<Outcome>;

/** The rules of one scope that are checked at one point in a request's life. */
export class Checkpoint<X extends AnyExchange = AnyExchange> {
  readonly #scope: Scope;
  readonly #isDue: RuleTest;
  #ruling: Ruling | undefined;
  #step: Step = passUncounted;

  constructor(scope: Scope, isDue: RuleTest) {
    this.#scope = scope;
    this.#isDue = isDue;
  }

  /** True if it will never have work to do, so that an adapter can leave its hook out. */
  get isEmpty(): boolean {
    return !this.#scope.isLive && this.#currentStep() === passUncounted;
  }

  /**
   * Decides, charges and sets the headers. Gives a promise only if the store, one of the user's
   * functions or a leaky bucket makes it wait. An error from such a function is passed on.
   */
  check(exchange: X): MaybePromise<Outcome> {
    try {
      const step = this.#currentStep();
      const outcome = step(exchange, joinVisit(exchange, this.#ruling as Ruling));
      return isPromise(outcome) ? outcome.then(undefined, rethrow) : outcome;
    } catch (error) {
      return rethrow(error);
    }
  }

  #currentStep(): Step {
    const ruling = this.#scope.ruling();
    if (ruling !== this.#ruling) {
      this.#step = inTurn(stepsFor(ruling, this.#isDue));
      this.#ruling = ruling;
    }
    return this.#step;
  }
}

function stepsFor(ruling: Ruling, isDue: RuleTest): Step[] {
  const due = ruling.rules.filter(isDue);
  const steps = groupRules(due, ruling).map(
    (rules): Step =>
      (exchange, visit) =>
        enforce(rules, exchange, visit),
  );
  const isLast = isDue({ phase: "late", holdsSlots: false, provisional: false });
  const admission = isLast || steps.length > 0 ? admissionFor(ruling, isLast) : undefined;
  return admission === undefined ? steps : [...steps, admission];
}

/** One step that takes these in turn, for as long as the request passes. */
function inTurn([first = passUncounted, ...others]: readonly Step[]): Step {
  if (others.length === 0) return first;
  const rest = inTurn(others);
  return (exchange, visit) =>
    andThen(first(exchange, visit), (outcome) =>
      outcome === PASS ? rest(exchange, visit) : outcome,
    );
}

/** Frameworks read `undefined`, and Express also `"route"`, as "go on" and not as a failure. */
function rethrow(cause: unknown): never {
  if (typeof cause === "object" && cause !== null) throw cause;
  throw new Error(`headgate: a function in the options threw ${String(cause)}`, { cause });
}
