import { markDegraded } from "../http/answer/headers.js";
import { type Outcome, PASS } from "../http/answer/outcome.js";
import { answer } from "../http/enforce.js";
import type { AnyExchange } from "../http/exchange.js";
import type { Caller } from "../http/rules/caller.js";
import type { HttpCharge } from "../http/rules/http-rule.js";
import { RuleSet } from "../http/rules/rule-set.js";
import type { Ruling } from "../http/scope.js";
import { chargesSoFar, recordCharges, visitOf } from "../http/visit.js";
import { createCharge } from "../store/charge.js";
import { andThen, type MaybePromise } from "../support/maybe-promise.js";
import { type RequestWatcher, watchRequest } from "./request-watch.js";
import { HOLD_MS, type Utilization } from "./utilization.js";

/** Overload's step for a request that a checkpoint's rules have let through. */
export type Admission = (exchange: AnyExchange) => MaybePromise<Outcome>;

/** Undefined where overload handling is off. `knowsUser` is false before authentication. */
export function admissionFor(ruling: Ruling, knowsUser: boolean): Admission | undefined {
  const { rules, settings, degradation } = ruling;
  const utilization = degradation?.utilization;
  if (utilization === undefined && rules.every((rule) => rule.adaptive === undefined))
    return undefined;
  const monitor = rules.find((rule) => rule.adaptive?.monitor)?.adaptive?.monitor;
  const callers = new RuleSet(settings, [], ruling);

  return (exchange) => {
    const caller = callers.callerOf(exchange);
    const isCounted = chargesSoFar(exchange).some(({ rule }) => rule.settings === settings);
    return andThen(!isCounted && caller.isExempt(), (isExempt) => {
      if (isExempt) return PASS;
      watch(exchange, monitor);
      for (const { rule } of chargesSoFar(exchange)) watch(exchange, rule.adaptive?.controller);
      return utilization === undefined ? PASS : degrade(caller, ruling, utilization, knowsUser);
    });
  };
}

function watch(exchange: AnyExchange, watcher: RequestWatcher | undefined): void {
  if (watcher === undefined) return;
  const visit = visitOf(exchange);
  if (visit.watchers?.includes(watcher)) return;
  visit.watchers = [...(visit.watchers ?? []), watcher];
  watchRequest(exchange, watcher);
}

function degrade(
  caller: Caller,
  ruling: Ruling,
  utilization: Utilization,
  knowsUser: boolean,
): MaybePromise<Outcome> {
  const { exchange } = caller;
  const state = utilization.state();
  visitOf(exchange).degradation = state;
  recordCharges(exchange, []);
  if (state.level > 0) markDegraded(exchange);
  if (!knowsUser || !state.rejectNewConnections) return PASS;
  return andThen(caller.isAuthenticated(), (is) =>
    is ? PASS : shed(exchange, ruling, utilization),
  );
}

/** Turns an anonymous request away, in the name of the rule that is nearly used up. */
function shed(
  exchange: AnyExchange,
  ruling: Ruling,
  { rule, quota }: Utilization,
): MaybePromise<Outcome> {
  const charge = createCharge(rule, "", quota, 0) as HttpCharge;
  Object.assign(charge, {
    refusal: "overload",
    at: Date.now(),
    resetMs: HOLD_MS,
    retryAfterMs: HOLD_MS,
  });
  return answer(exchange, [charge], rule.settings, ruling.degradation);
}
