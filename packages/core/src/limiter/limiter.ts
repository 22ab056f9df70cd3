import { checkFunction, checkOptionNames } from "../options/checks.js";
import { type Duration, parsePeriod } from "../options/duration.js";
import { OptionError } from "../options/option-error.js";
import { isServingRequest, warnOfPerRequestLimiter } from "../options/per-request-limiter.js";
import { RULE_OPTION_NAMES, Rule, type RuleOptions } from "../options/rule.js";
import { listRules, missingRules } from "../options/rule-list.js";
import { checkDistinctNames, claimUnnamedRules } from "../options/rule-names.js";
import { openStore, type ServiceOptions } from "../options/services.js";
import { type Charge, createCharge } from "../store/charge.js";
import type { Store } from "../store/store.js";
import { Warnings } from "../support/logger.js";
import { andThen, isPromise, type MaybePromise, mapInTurn } from "../support/maybe-promise.js";
import { type Decision, decide } from "./decision.js";
import { announce } from "./observer.js";
import { checkRuleNames, costFor, type Key, keyFor, type PerRule } from "./per-rule.js";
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

export interface ConsumeOptions {
  /** Default 1, also for a rule that a cost object leaves out. */
  cost?: PerRule<number>;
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
  readonly #names: readonly string[];
  readonly #listsRules: boolean;
  readonly #store: Store;
  readonly #onDecision: LimiterOptions["onDecision"];
  readonly #warnings: Warnings;

  constructor(options: LimiterOptions) {
    const shared = ["store", "logger", "onDecision"];
    const written = listRules<RuleOptions>(options, RULE_OPTION_NAMES, shared);
    if (written.length === 0) throw missingRules();
    this.#rules = written.map((rule) => new Rule(rule.options, rule.path));
    this.#names = this.#rules.map((rule) => rule.name);
    this.#listsRules = options.rules !== undefined;
    this.#onDecision = checkFunction(options.onDecision, ["onDecision"]);
    this.#store = openStore(options);
    this.#warnings = new Warnings(options.logger);
    if (options.store === undefined && isServingRequest()) warnOfPerRequestLimiter(options.logger);
    checkDistinctNames(this.#rules);
    claimUnnamedRules(this.#store, this.#rules, Symbol());
  }

  /** Decides and charges. A refusal is a value, never a rejection, and this never sleeps. */
  consume(key: PerRule<Key>, options?: ConsumeOptions): Promise<Decision> {
    // Not async, which would wrap a store's promise in another.
    try {
      const charges = this.#plan(key, options);
      return Promise.resolve(
        Array.isArray(charges) ? this.#charge(charges) : this.#chargeOnce(charges),
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** `consume` without a promise. Throws if the store or a limit function cannot answer at once. */
  consumeSync(key: PerRule<Key>, options?: ConsumeOptions): Decision {
    if (!this.#store.synchronous) throw needsAwait("The store");
    const charges = this.#plan(key, options);
    if (!Array.isArray(charges)) throw needsAwait("A limit function", charges);
    return this.#charge(charges) as Decision;
  }

  /**
   * Resolves, charged, when it is the caller's turn, first come first served. Rejects with a
   * `WaitError` or the signal's reason, and has then spent nothing.
   */
  async wait(key: PerRule<Key>, options: WaitOptions = {}): Promise<Decision> {
    const plan = (cost: PerRule<number>): MaybePromise<Charge[]> => this.#plan(key, { cost });
    return this.#conclude(await waitForTurn(this.#store, this.#rules, key, options, plan));
  }

  /** What is left now, and whether a cost of 1 would pass. Spends and creates nothing. */
  async peek(key: PerRule<Key>): Promise<Decision> {
    const charges = await this.#plan(key, undefined);
    if (charges.length > 0) await this.#store.peek(charges);
    return decide(charges, this.#listsRules);
  }

  /** Replaces the charge with the real cost. Once only; never refuses; may leave debt. */
  async settle(decision: Decision, cost: PerRule<number>): Promise<void> {
    checkRuleNames(cost, this.#names, "cost");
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
    const keys = this.#keysOf(key);
    await Promise.all(keys.map(([rule, each]) => this.#store.reset(rule, each)));
    for (const [rule, each] of keys) wakeLine(this.#store, rule, each);
  }

  /** Refuses the key for that long. */
  async block(key: PerRule<Key>, duration: Duration): Promise<void> {
    const length = parsePeriod(duration, ["duration"]);
    await Promise.all(
      this.#keysOf(key).map(([rule, each]) => this.#store.block(rule, each, length)),
    );
  }

  #plan(key: PerRule<Key>, options: ConsumeOptions | undefined): MaybePromise<Charge[]> {
    const cost = options === undefined ? 1 : this.#costOf(options);
    if (typeof key !== "string") checkRuleNames(key, this.#names, "key");
    const rules = this.#rules;
    const first = rules.length === 1 ? chargeFor(rules[0], key, cost) : undefined;
    // One rule is the usual case, and needs no loop.
    if (first !== undefined) return isPromise(first) ? andThen(first, Array.of<Charge>) : [first];
    return chargesFor(rules, key, cost);
  }

  #costOf(options: ConsumeOptions): PerRule<number> {
    checkOptionNames(options, ["cost"], []);
    const { cost = 1 } = options;
    checkRuleNames(cost, this.#names, "cost");
    return cost;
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

  #keysOf(key: PerRule<Key>): [rule: string, key: string][] {
    checkRuleNames(key, this.#names, "key");
    return this.#names.flatMap((name) => {
      const each = keyFor(key, name);
      return each === undefined ? [] : [[name, each]];
    });
  }
}

function chargesFor(
  rules: readonly Rule[],
  key: PerRule<Key>,
  cost: PerRule<number>,
): MaybePromise<Charge[]> {
  return mapInTurn(rules, (rule) => chargeFor(rule, key, cost));
}

function chargeFor(
  rule: Rule,
  keys: PerRule<Key>,
  costs: PerRule<number>,
): MaybePromise<Charge> | undefined {
  const key = keyFor(keys, rule.name);
  if (key === undefined) return undefined;
  const cost = costFor(costs, rule.name) ?? 1;
  const quota = rule.knownQuota(key);
  return quota === undefined ? askedCharge(rule, key, cost) : createCharge(rule, key, quota, cost);
}

function askedCharge(rule: Rule, key: string, cost: number): MaybePromise<Charge> {
  return andThen(rule.askQuota(key), (quota) => createCharge(rule, key, quota, cost));
}

function needsAwait(what: string, abandoned?: PromiseLike<unknown>): Error {
  abandoned?.then(undefined, () => {});
  return new TypeError(`headgate: ${what} cannot answer at once. Use await consume(key).`);
}
