import { type Decision, decide } from "../limiter/decision.js";
import { announce } from "../limiter/observer.js";
import type { Degradation } from "../overload/degradation.js";
import { stopsCall } from "../store/charge.js";
import { andThen, isPromise, type MaybePromise } from "../support/maybe-promise.js";
import { startTimer } from "../support/timer.js";
import { writeQuotaHeaders } from "./answer/headers.js";
import { type Outcome, PASS, STOP } from "./answer/outcome.js";
import { refuse } from "./answer/refusal.js";
import { blockIfCounted, mayStartBlock } from "./counted-blocks.js";
import type { AnyExchange } from "./exchange.js";
import { followUp } from "./follow-up.js";
import type { Caller } from "./rules/caller.js";
import type { HttpCharge, HttpRule } from "./rules/http-rule.js";
import type { FoundKey } from "./rules/request-key.js";
import type { RuleSet } from "./rules/rule-set.js";
import type { Settings } from "./settings.js";
import { cancel, chargesSoFar, isCharged, recordCharges, repeats } from "./visit.js";

/** A request's way through one set of rules: charges, one store call, then the answer. */
export function enforce(rules: RuleSet, exchange: AnyExchange): MaybePromise<Outcome> {
  // A closed socket has lost its address, so the request could not be charged to its sender.
  if (exchange.peerAddress() === undefined && exchange.isClosed()) return STOP;
  return andThen(planCharges(rules, exchange), (charges) => {
    if (charges.length === 0) return passUncounted(exchange);
    const { settings } = rules;
    const { degradation } = rules.ruling;
    const utilization = degradation?.utilization;
    const decided = utilization
      ? utilization.consume(settings.store, charges)
      : settings.store.consume(charges);
    return andThen(decided, () => {
      if (!charges.some(mayStartBlock)) return answer(exchange, charges, settings, degradation);
      const blocks = charges.filter(mayStartBlock).map(blockIfCounted);
      return Promise.all(blocks).then(() => answer(exchange, charges, settings, degradation));
    });
  });
}

function planCharges(rules: RuleSet, exchange: AnyExchange): MaybePromise<HttpCharge[]> {
  const earlier = chargesSoFar(exchange);
  if (earlier.length === 0) return rules.apply(exchange, chargeFor);

  // A function that throws charges nothing, and that takes in this limiter's earlier phases.
  const fail = (error: unknown): never => {
    cancel(earlier.filter(({ rule }) => rule.settings === rules.settings));
    throw error;
  };
  try {
    const planned = rules.apply(exchange, chargeFor, (rule) => isCharged(earlier, rule));
    const charges = andThen(planned, (all) => all.filter((each) => !repeats(earlier, each)));
    return isPromise(charges) ? charges.then(undefined, fail) : charges;
  } catch (error) {
    return fail(error);
  }
}

function chargeFor(rule: HttpRule, key: FoundKey, caller: Caller): MaybePromise<HttpCharge> {
  return rule.chargeFor(caller, key);
}

/** Handlers can rely on `req.rateLimit` even where no rule applies. */
export function passUncounted(exchange: AnyExchange): Outcome {
  recordCharges(exchange, []);
  return PASS;
}

/** Acts on charges that have been decided. */
export function answer(
  exchange: AnyExchange,
  charges: readonly HttpCharge[],
  settings: Settings,
  degradation: Degradation | undefined,
): MaybePromise<Outcome> {
  const isRefused = charges.some(stopsCall);
  if (isRefused) cancel(chargesSoFar(exchange));
  writeQuotaHeaders(exchange, recordCharges(exchange, charges));

  const { onDecision } = settings.options;
  if (onDecision !== undefined) {
    const observed = decide(charges, true);
    if (degradation?.utilization) observed.degradation = degradation.utilization.state();
    const tell = (decision: Decision): unknown =>
      onDecision(decision, exchange.request, exchange.context);
    announce(tell, observed, charges, settings.warnings);
  }
  if (isRefused) return refuse(exchange, charges, degradation?.fallbacksFor(exchange));

  if (charges.some(needsFollowUp)) followUp(exchange, charges, settings);
  const delayMs = charges.reduce(longerDelay, 0);
  return delayMs === 0 ? PASS : waitInQueue(exchange, delayMs);
}

function needsFollowUp(charge: HttpCharge): boolean {
  return charge.spent && charge.rule.provisional;
}

function longerDelay(delayMs: number, charge: HttpCharge): number {
  return charge.rule.shadow ? delayMs : Math.max(delayMs, charge.delayMs);
}

/** A waiter that hangs up never reaches the handler. Its turn stays taken. */
function waitInQueue(exchange: AnyExchange, delayMs: number): Promise<Outcome> {
  return new Promise((resolve) => {
    const stopTimer = startTimer(() => resolve(exchange.isClosed() ? STOP : PASS), delayMs);
    exchange.onClose(() => {
      stopTimer();
      resolve(STOP);
    });
  });
}
