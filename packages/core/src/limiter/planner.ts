import { checkOptionNames, isObject } from "../options/checks.js";
import type { Rule } from "../options/rule.js";
import { type Charge, createCharge } from "../store/charge.js";
import { andThen, type MaybePromise, mapInTurn } from "../support/maybe-promise.js";
import { checkRuleNames, costFor, type Key, keyFor, type PerRule } from "./per-rule.js";

export interface ConsumeOptions {
  /** Default 1, also for a rule that a cost object leaves out. */
  cost?: PerRule<number>;
}

interface Call {
  readonly keys: PerRule<Key>;
  readonly costs: PerRule<number>;
}

/** Turns a call's key and cost into a charge for each rule that the key names. */
export class Planner {
  readonly names: readonly string[];

  constructor(private readonly rules: readonly Rule[]) {
    this.names = rules.map((rule) => rule.name);
  }

  plan(keys: PerRule<Key>, options: ConsumeOptions | undefined): MaybePromise<Charge[]> {
    const costs = options === undefined ? 1 : this.costsOf(options);
    if (typeof keys !== "string") checkRuleNames(keys, this.names, "key");
    return mapInTurn(this.rules, chargeFor, { keys, costs });
  }

  /** The cost of a call, where there is only one rule. */
  loneCostOf(options: ConsumeOptions): number {
    return costFor(this.costsOf(options), this.names[0]) ?? 1;
  }

  keysOf(keys: PerRule<Key>): [rule: string, key: string][] {
    checkRuleNames(keys, this.names, "key");
    return this.names.flatMap((name) => {
      const key = keyFor(keys, name);
      return key === undefined ? [] : [[name, key]];
    });
  }

  private costsOf(options: ConsumeOptions): PerRule<number> {
    if (!hasOnlyCost(options)) checkOptionNames(options, ["cost"], []);
    const { cost = 1 } = options;
    if (typeof cost !== "number") checkRuleNames(cost, this.names, "cost");
    return cost;
  }
}

/** The full check would take as long as the decision. */
function hasOnlyCost(options: unknown): boolean {
  if (!isObject(options)) return false;
  for (const name in options) if (name !== "cost") return false;
  return true;
}

function chargeFor(rule: Rule, { keys, costs }: Call): MaybePromise<Charge> | undefined {
  const key = keyFor(keys, rule.name);
  if (key === undefined) return undefined;
  const cost = costFor(costs, rule.name) ?? 1;
  const quota = rule.knownQuota(key);
  return quota === undefined ? askedCharge(rule, key, cost) : createCharge(rule, key, quota, cost);
}

function askedCharge(rule: Rule, key: string, cost: number): MaybePromise<Charge> {
  return andThen(rule.askQuota(key), (quota) => createCharge(rule, key, quota, cost));
}
