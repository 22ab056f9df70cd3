import { checkFunction } from "../options/checks.js";
import { type Duration, parsePeriod } from "../options/duration.js";
import { OptionError } from "../options/option-error.js";
import { isServingRequest, warnOfPerRequestLimiter } from "../options/per-request-limiter.js";
import { RULE_OPTION_NAMES, Rule, type RuleOptions } from "../options/rule.js";
import { listRules, missingRules } from "../options/rule-list.js";
import { checkDistinctNames, claimUnnamedRules } from "../options/rule-names.js";
import { openStore, type ServiceOptions } from "../options/services.js";
import type { Charge } from "../store/charge.js";
import type { Store } from "../store/store.js";
import { Warnings } from "../support/logger.js";
import type { MaybePromise } from "../support/maybe-promise.js";
import { type Decision, decide } from "./decision.js";
import { LoneRule } from "./lone-rule.js";
import { announce } from "./observer.js";
import { checkRuleNames, costFor, type Key, type PerRule } from "./per-rule.js";
import { type ConsumeOptions, Planner } from "./planner.js";
import { Receipt } from "./receipt.js";
import { holdsSlots, settle } from "./settlement.js";
import { ownRule, type WaitOptions, waitForTurn } from "./wait.js";
import { wakeLine } from "./wait-lines.js";

export interface LimiterOptions extends Partial<RuleOptions>, ServiceOptions {
  /** Several rules, in place of one written inline. A call must pass them all. */
  rules?: readonly RuleOptions[];
  /** Hears of every decision that `consume` makes. */
  onDecision?: (decision: Decision) => unknown;
}

/**
 * Limits anything that has a key: jobs, messages, calls to someone else's API.
 *
 * @example
 * const limiter = createLimiter({ limit: 100, window: "1m" });
 * const { allowed, retryAfterMs } = await limiter.consume("alice");
 */
export function createLimiter(options: LimiterOptions): Limiter {
  return new Limiter(options);
}

export class Limiter {
  readonly #rules: readonly Rule[];
  readonly #planner: Planner;
  readonly #loneRule: LoneRule | undefined;
  readonly #listsRules: boolean;
  readonly #store: Store;
  readonly #onDecision: LimiterOptions["onDecision"];
  readonly #warnings: Warnings;

  constructor(options: LimiterOptions) {
    const shared = ["store", "logger", "onDecision"];
    const written = listRules<RuleOptions>(options, RULE_OPTION_NAMES, shared);
    if (written.length === 0) throw missingRules();
    this.#rules = written.map((rule) => new Rule(rule.options, rule.path));
    this.#planner = new Planner(this.#rules);
    this.#listsRules = options.rules !== undefined;
    this.#onDecision = checkFunction(options.onDecision, ["onDecision"]);
    this.#store = openStore(options);
    const isPlain = !this.#listsRules && this.#onDecision === undefined;
    this.#loneRule = isPlain ? LoneRule.of(this.#rules[0], this.#store) : undefined;
    this.#warnings = new Warnings(options.logger);
    if (options.store === undefined && isServingRequest()) warnOfPerRequestLimiter(options.logger);
    checkDistinctNames(this.#rules);
    claimUnnamedRules(this.#store, this.#rules, Symbol());
  }

  /** Decides and charges. A refusal is a value, never a rejection, and this never sleeps. */
  consume(key: PerRule<Key>, options?: ConsumeOptions): Promise<Decision> {
    // Not async, which would wrap a store's promise in another.
    try {
      const decision = this.#loneRule
        ? this.consumeSync(key, options)
        : this.#consume(key, options);
      if (decision instanceof Promise) return decision;
      // Reading a field shows V8 the object's shape, which spares the promise a search for `then`.
      void (decision as Decision).allowed;
      return Promise.resolve(decision);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** `consume` without a promise. Throws if the store or a limit function cannot answer at once. */
  consumeSync(key: PerRule<Key>, options?: ConsumeOptions): Decision {
    const loneRule = this.#loneRule;
    if (loneRule === undefined || typeof key !== "string") return this.#consumeNow(key, options);
    return loneRule.consume(key, options === undefined ? 1 : this.#planner.loneCostOf(options));
  }

  /**
   * Resolves, charged, when it is the caller's turn, first come first served. Rejects with a
   * `WaitError` or the signal's reason, and has then spent nothing.
   */
  async wait(key: PerRule<Key>, options: WaitOptions = {}): Promise<Decision> {
    const plan = (cost: PerRule<number>): MaybePromise<Charge[]> =>
      this.#planner.plan(key, { cost });
    return this.#conclude(await waitForTurn(this.#store, this.#rules, key, options, plan));
  }

  /** What is left now, and whether a cost of 1 would pass. Spends and creates nothing. */
  async peek(key: PerRule<Key>): Promise<Decision> {
    const charges = await this.#planner.plan(key, undefined);
    if (charges.length > 0) await this.#store.peek(charges);
    return decide(charges, this.#listsRules);
  }

  /** Replaces the charge with the real cost. Once only; never refuses; may leave debt. */
  async settle(decision: Decision, cost: PerRule<number>): Promise<void> {
    checkRuleNames(cost, this.#planner.names, "cost");
    await settle(this.#store, this.#chargesOf(decision), (charge) =>
      holdsSlots(charge) ? undefined : costFor(cost, charge.rule.name),
    );
  }

  /** Hands back all that the decision took, unless its window is over. */
  async refund(decision: Decision): Promise<void> {
    await settle(this.#store, this.#chargesOf(decision), () => 0);
  }

  /** Frees the decision's concurrency slots, and nothing else. */
  async release(decision: Decision): Promise<void> {
    await settle(this.#store, this.#chargesOf(decision).filter(holdsSlots), () => 0);
  }

  /** Forgets the key's usage and any block. */
  async reset(key: PerRule<Key>): Promise<void> {
    const keys = this.#planner.keysOf(key);
    await Promise.all(keys.map(([rule, each]) => this.#store.reset(rule, each)));
    for (const [rule, each] of keys) wakeLine(this.#store, rule, each);
  }

  /** Refuses the key for that long. */
  async block(key: PerRule<Key>, duration: Duration): Promise<void> {
    const length = parsePeriod(duration, ["duration"]);
    await Promise.all(
      this.#planner.keysOf(key).map(([rule, each]) => this.#store.block(rule, each, length)),
    );
  }

  #consume(key: PerRule<Key>, options: ConsumeOptions | undefined): MaybePromise<Decision> {
    const charges = this.#planner.plan(key, options);
    return Array.isArray(charges) ? this.#charge(charges) : this.#chargeOnce(charges);
  }

  #consumeNow(key: PerRule<Key>, options: ConsumeOptions | undefined): Decision {
    if (!this.#store.synchronous) throw needsAwait("The store");
    const charges = this.#planner.plan(key, options);
    if (!Array.isArray(charges)) throw needsAwait("A limit function", charges);
    return this.#charge(charges) as Decision;
  }

  #charge(charges: readonly Charge[]): MaybePromise<Decision> {
    const pending = charges.length === 0 ? undefined : this.#store.consume(charges);
    return pending === undefined ? this.#conclude(charges) : this.#concludeOnce(pending, charges);
  }

  // The two closures have methods of their own, so that a call that needs neither allocates none.

  #chargeOnce(planned: PromiseLike<Charge[]>): PromiseLike<Decision> {
    return planned.then((charges) => this.#charge(charges));
  }

  #concludeOnce(pending: PromiseLike<void>, charges: readonly Charge[]): PromiseLike<Decision> {
    return pending.then(() => this.#conclude(charges));
  }

  #conclude(charges: readonly Charge[]): Decision {
    const decision = decide(charges, this.#listsRules);
    if (decision.allowed) new Receipt(decision, charges);
    if (this.#onDecision) announce(this.#onDecision, decision, charges, this.#warnings);
    return decision;
  }

  #chargesOf(decision: Decision): readonly Charge[] {
    if (decision?.allowed === false) return [];
    const charges = Receipt.chargesOf(Object(decision));
    if (charges?.every((charge) => this.#rules.includes(ownRule(charge) as Rule))) return charges;
    const fix = "Give the very object that this limiter's consume returned, not a copy.";
    throw new OptionError(["decision"], decision, fix);
  }
}

function needsAwait(what: string, abandoned?: PromiseLike<unknown>): Error {
  abandoned?.then(undefined, () => {});
  return new TypeError(`headgate: ${what} cannot answer at once. Use await consume(key).`);
}
