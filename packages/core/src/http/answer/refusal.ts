import { type Decision, decide, leadingCharge } from "../../limiter/decision.js";
import { andThen, type MaybePromise } from "../../support/maybe-promise.js";
import type { AnyExchange } from "../exchange.js";
import type { FallbackChain } from "../overload/fallbacks.js";
import type { HttpCharge } from "../rules/http-rule.js";
import { resetTime } from "./header-formats.js";
import { exposeToBrowsers, markDegraded } from "./headers.js";
import { fillMessage, showWait } from "./message.js";
import { type Outcome, type Refusal, type RefusalBody, STOP } from "./outcome.js";

type Code = RefusalBody["error"]["code"];

const RETRY_FIELDS = ["Retry-After"];
const JSON_TYPE = "application/json; charset=utf-8";
const SERVER_TROUBLE: Partial<Record<Code, string>> = {
  RATE_LIMITER_UNAVAILABLE: "The rate limiter is unavailable.",
  SERVICE_OVERLOADED: "The service is overloaded.",
};

/** Answers a request that one of `charges` has refused. */
export function refuse(
  exchange: AnyExchange,
  charges: readonly HttpCharge[],
  fallbacks: FallbackChain | undefined,
): MaybePromise<Outcome> {
  const charge = leadingCharge(charges) as HttpCharge;
  const code = codeOf(charge, fallbacks !== undefined);
  const refusal = describeRefusal(charge, decide(charges, true), code);
  if (code === "SERVICE_OVERLOADED" || fallbacks !== undefined) markDegraded(exchange);
  if (fallbacks === undefined) return sendRefusal(exchange, charge, refusal);
  return fallbacks(exchange).then((body) => {
    if (body === undefined) return sendRefusal(exchange, charge, refusal);
    return asJson(exchange, { action: "fallback", status: 200, body, refusal });
  });
}

function codeOf({ refusal }: HttpCharge, hasFallbacks: boolean): Code {
  if (refusal === "outage") return "RATE_LIMITER_UNAVAILABLE";
  return refusal === "overload" || hasFallbacks ? "SERVICE_OVERLOADED" : "RATE_LIMIT_EXCEEDED";
}

function describeRefusal(charge: HttpCharge, decision: Decision, code: Code): Refusal {
  const { message: template, settings } = charge.rule;
  const retryAfter = retrySeconds(charge.retryAfterMs, settings.retryJitter);
  const trouble = SERVER_TROUBLE[code];
  const message = trouble
    ? `${trouble} Try again ${retryAfter === null ? "later" : `in ${showWait(retryAfter)}`}.`
    : fillMessage(typeof template === "string" ? template : undefined, decision, retryAfter);
  const { limit, rule } = decision;
  const error = { code, message, limit, reset: resetTime(charge), retryAfter, rule };
  return { action: "refuse", status: trouble ? 503 : 429, body: { error }, decision };
}

function retrySeconds(retryAfterMs: number, jitter: number): number | null {
  if (retryAfterMs === Infinity) return null;
  return Math.max(1, Math.ceil((retryAfterMs + Math.random() * jitter) / 1000));
}

function sendRefusal(
  exchange: AnyExchange,
  { rule }: HttpCharge,
  refusal: Refusal,
): MaybePromise<Outcome> {
  const { request, response, context } = exchange;
  const { status, body, decision } = refusal;
  if (body.error.retryAfter !== null) {
    exchange.setHeader("Retry-After", `${body.error.retryAfter}`);
    exposeToBrowsers(exchange, RETRY_FIELDS);
  }
  const { onRefused } = rule.settings.options;
  if (onRefused !== undefined && response !== undefined) {
    exchange.setStatus(status);
    return andThen(onRefused(request, response, decision, context), () => STOP);
  }
  if (status !== 429 || typeof rule.message !== "function") return asJson(exchange, refusal);
  exchange.setStatus(status);
  return andThen(rule.message(request, decision, context), (message) => {
    if (message !== undefined) body.error.message = String(message);
    return asJson(exchange, refusal);
  });
}

function asJson(exchange: AnyExchange, outcome: Outcome & { status: number }): Outcome {
  exchange.setHeader("Content-Type", JSON_TYPE);
  // Last: it gives Express's response a new shape, on which setting a header is slow.
  exchange.setStatus(outcome.status);
  return outcome;
}
