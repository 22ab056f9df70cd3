import { admissionFor } from "../overload/admission.js";
import { andThen, isPromise, type MaybePromise } from "../support/maybe-promise.js";
import { type Outcome, PASS } from "./answer/outcome.js";
import { enforce, passUncounted } from "./enforce.js";
import type { AnyExchange } from "./exchange.js";
import type { Phase } from "./rules/phase.js";
import { groupRules } from "./rules/rule-set.js";
import type { Ruling, Scope } from "./scope.js";
import { recordRuling } from "./visit.js";

/** Chooses a checkpoint's rules. Degradation's own check counts as a plain late rule. */
export type RuleTest = (rule: {
  phase: Phase;
  holdsSlots: boolean;
  provisional: boolean;
}) => boolean;

type Step = (exchange: AnyExchange) => MaybePromise<Outcome>;

/** The rules of one scope that are checked at one point in a request's life. */
export class Checkpoint<X extends AnyExchange = AnyExchange> {
  readonly #scope: Scope;
  readonly #isDue: RuleTest;
  #ruling: Ruling | undefined;
  #steps: readonly Step[] = [];

  constructor(scope: Scope, isDue: RuleTest) {
    this.#scope = scope;
    this.#isDue = isDue;
  }

  /** True if it will never have work to do, so that an adapter can leave its hook out. */
  get isEmpty(): boolean {
    return !this.#scope.isLive && this.#currentSteps().length === 0;
  }

  /**
   * Decides, charges and sets the headers. Gives a promise only if the store, one of the user's
   * functions or a leaky bucket makes it wait. An error from such a function is passed on.
   */
  check(exchange: X): MaybePromise<Outcome> {
    try {
      const steps = this.#currentSteps();
      recordRuling(exchange, this.#ruling as Ruling);
      const outcome = runInTurn(steps, exchange, 0);
      return isPromise(outcome) ? outcome.then(undefined, rethrow) : outcome;
    } catch (error) {
      return rethrow(error);
    }
  }

  #currentSteps(): readonly Step[] {
    const ruling = this.#scope.ruling();
    if (ruling !== this.#ruling) {
      this.#steps = stepsFor(ruling, this.#isDue);
      this.#ruling = ruling;
    }
    return this.#steps;
  }
}

function stepsFor(ruling: Ruling, isDue: RuleTest): Step[] {
  const due = ruling.rules.filter(isDue);
  const steps = groupRules(due, ruling).map(
    (rules): Step =>
      (exchange) =>
        enforce(rules, exchange),
  );
  const isLast = isDue({ phase: "late", holdsSlots: false, provisional: false });
  const admission = isLast || steps.length > 0 ? admissionFor(ruling, isLast) : undefined;
  return admission === undefined ? steps : [...steps, admission];
}

function runInTurn(
  steps: readonly Step[],
  exchange: AnyExchange,
  index: number,
): MaybePromise<Outcome> {
  if (steps.length === 0) return passUncounted(exchange);
  const outcome = steps[index](exchange);
  if (index === steps.length - 1) return outcome;
  return andThen(outcome, (each) => (each === PASS ? runInTurn(steps, exchange, index + 1) : each));
}

/** Frameworks read `undefined`, and Express also `"route"`, as "go on" and not as a failure. */
function rethrow(cause: unknown): never {
  if (typeof cause === "object" && cause !== null) throw cause;
  throw new Error(`headgate: a function in the options threw ${String(cause)}`, { cause });
}
