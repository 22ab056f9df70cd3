import { isDeepStrictEqual } from "node:util";
import { type Decision, decide } from "../limiter/decision.js";
import { checkRuleNames, costFor, type PerRule } from "../limiter/per-rule.js";
import { holdsSlots, settle } from "../limiter/settlement.js";
import { isObject } from "../options/checks.js";
import type { DegradationState } from "../overload/levels.js";
import type { RequestWatcher } from "../overload/request-watch.js";
import type { Charge } from "../store/charge.js";
import { inBackground } from "../support/maybe-promise.js";
import type { AnyExchange } from "./exchange.js";
import type { HttpCharge, HttpRule } from "./rules/http-rule.js";
import type { Ruling } from "./scope.js";

/** What a handler finds on `req.rateLimit`: the decision of every limiter passed so far. */
export interface RateLimitInfo extends Decision {
  /**
   * Replaces the charge with the real cost, once. A number goes to the rules that have a `cost`
   * option, or to all if none has; an object names its rules.
   */
  settle(cost: PerRule<number>): Promise<void>;
}

/** What every limiter, in every phase, knows of one request. */
interface Visit {
  charges: readonly HttpCharge[];
  /** Of each limiter that the request has met, whether or not a rule applied. */
  rulings: readonly Ruling[];
  degradation?: DegradationState;
  watchers?: readonly RequestWatcher[];
}

// Global, so that stacked limiters meet even if one came by `import` and one by `require`.
const VISIT = Symbol.for("headgate.visit");
const NONE: readonly never[] = [];

export function visitOf(exchange: AnyExchange): Visit {
  const carrier = exchange.carrier as { [VISIT]?: Visit };
  carrier[VISIT] ??= { charges: NONE, rulings: NONE };
  return carrier[VISIT];
}

export function recordRuling(exchange: AnyExchange, ruling: Ruling): void {
  const visit = visitOf(exchange);
  if (visit.rulings.length === 0) visit.rulings = [ruling];
  else if (!visit.rulings.includes(ruling)) visit.rulings = [...visit.rulings, ruling];
}

export function chargesSoFar(exchange: AnyExchange): readonly HttpCharge[] {
  return visitOf(exchange).charges;
}

/** Adds to the request's charges, and shows handlers the decision of them all. */
export function recordCharges(
  exchange: AnyExchange,
  charges: readonly HttpCharge[],
): readonly HttpCharge[] {
  const visit = visitOf(exchange);
  visit.charges = visit.charges.length === 0 ? charges : [...visit.charges, ...charges];
  const info = infoOf(visit);
  if (visit.degradation !== undefined) info.degradation = visit.degradation;
  exchange.publish(info);
  return visit.charges;
}

export function isCharged(charges: readonly HttpCharge[], { name, settings }: HttpRule): boolean {
  return charges.some(({ rule }) => rule.name === name && rule.settings === settings);
}

/** Whether another limiter has made this very charge, for a named rule that the two share. */
export function repeats(
  charges: readonly HttpCharge[],
  { rule, key, quota, cost }: HttpCharge,
): boolean {
  return charges.some(
    (earlier) =>
      earlier.spent &&
      !earlier.rule.shadow &&
      earlier.rule.settings.store === rule.settings.store &&
      earlier.rule.name === rule.name &&
      earlier.key === key &&
      earlier.cost === cost &&
      isDeepStrictEqual(earlier.quota, quota),
  );
}

/** Hands back charges for a request that goes no further. Slots are freed when it closes. */
export function cancel(charges: readonly HttpCharge[]): void {
  for (const charge of charges) {
    if (!charge.spent || holdsSlots(charge)) continue;
    charge.remaining = Math.min(charge.remaining + charge.cost, charge.quota.capacity);
    const { store, warnings } = charge.rule.settings;
    inBackground(
      () => settle(store, charge.meter ? [charge, charge.meter] : [charge], () => 0),
      (error) => warnings.failure("refund-failed", "A refund", error),
    );
  }
}

function infoOf(visit: Visit): RateLimitInfo {
  const info = decide(visit.charges, true) as RateLimitInfo;
  info.settle = (cost) => settleRequest(visit, cost);
  return info;
}

/** Not async: a wrong cost throws in the handler, even one that does not await the result. */
function settleRequest({ charges, rulings }: Visit, cost: PerRule<number>): Promise<void> {
  const rules = rulings.flatMap((ruling) => ruling.rules);
  checkRuleNames(
    cost,
    rules.map((rule) => rule.name),
    "cost",
  );
  // Where the costed rule has not applied, its tokens must not land on a count of requests.
  const isForAll = isObject(cost) || rules.every((rule) => rule.cost === undefined);
  const chosen = isForAll ? charges : charges.filter(({ rule }) => rule.cost !== undefined);
  const costs = new Map<Charge, number | undefined>(
    chosen.map((charge) => [
      charge,
      holdsSlots(charge) ? undefined : costFor(cost, charge.rule.name),
    ]),
  );
  const settled = chosen.map((charge) =>
    settle(charge.rule.settings.store, [charge], (each) => costs.get(each)),
  );
  return Promise.all(settled).then(() => {});
}
