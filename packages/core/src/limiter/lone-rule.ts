import { MemoryStore } from "../memory/memory-store.js";
import type { Rule } from "../options/rule.js";
import { type Charge, createCharge } from "../store/charge.js";
import type { Store } from "../store/store.js";
import { type Decision, describe } from "./decision.js";
import { Receipt } from "./receipt.js";

type Blank = { -readonly [Field in keyof Charge]: Charge[Field] };

/**
 * The commonest limiter: one fixed quota, in memory. The store decides as for any other, but keeps
 * no charge, so one serves every call. What is left is short enough for V8 to fold into its caller.
 */
export class LoneRule {
  static of(rule: Rule, store: Store): LoneRule | undefined {
    const { quota, overrides, shadow } = rule;
    if (quota === undefined || overrides !== undefined || shadow) return undefined;
    if (!(store instanceof MemoryStore && store.synchronous)) return undefined;
    return new LoneRule(store, [createCharge(rule, "", quota, 1)]);
  }

  private constructor(
    private readonly store: MemoryStore,
    private readonly charges: [Blank],
  ) {}

  consume(key: string, cost: number): Decision {
    const { charges } = this;
    const charge = charges[0];
    charge.key = key;
    charge.cost = cost;
    charge.spent = false;
    charge.retryAfterMs = charge.delayMs = 0;
    this.store.consume(charges);
    const { rule, quota, spent, at } = charge;
    const decision = describe(charge);
    new Receipt(decision, { rule, key, quota, cost, spent, at });
    return decision;
  }
}
