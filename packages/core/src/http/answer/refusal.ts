import type { Decision } from "../../limiter/decision.js";
import { andThen, type MaybePromise } from "../../support/maybe-promise.js";
import type { AnyExchange } from "../exchange.js";
import type { HttpCharge } from "../rules/http-rule.js";
import { resetTime } from "./header-formats.js";
import { exposeToBrowsers } from "./headers.js";
import { fillMessage, showWait } from "./message.js";
import { type Outcome, type RefusalBody, STOP } from "./outcome.js";

/** Answers a request that `charge` has refused. */
export function refuse(
  exchange: AnyExchange,
  charge: HttpCharge,
  decision: Decision,
): MaybePromise<Outcome> {
  const { retryJitter, options } = charge.rule.settings;
  const isOutage = charge.refusal === "outage";
  const status = isOutage ? 503 : 429;
  const retryAfter = retrySeconds(charge.retryAfterMs, retryJitter);
  exchange.setStatus(status);
  if (retryAfter !== null) {
    exchange.setHeader("Retry-After", `${retryAfter}`);
    exposeToBrowsers(exchange, ["Retry-After"]);
  }
  if (options.onRefused !== undefined) {
    const { request, response, context } = exchange;
    return andThen(options.onRefused(request, response, decision, context), () => STOP);
  }
  return andThen(messageFor(exchange, charge, decision, retryAfter), (message) => {
    const error: RefusalBody["error"] = {
      code: isOutage ? "RATE_LIMITER_UNAVAILABLE" : "RATE_LIMIT_EXCEEDED",
      message: String(message),
      limit: decision.limit,
      reset: resetTime(charge),
      retryAfter,
      rule: decision.rule,
    };
    exchange.setHeader("Content-Type", "application/json; charset=utf-8");
    return { action: "refuse", status, body: { error }, decision };
  });
}

function retrySeconds(retryAfterMs: number, jitter: number): number | null {
  if (retryAfterMs === Infinity) return null;
  return Math.max(1, Math.ceil((retryAfterMs + Math.random() * jitter) / 1000));
}

function messageFor(
  exchange: AnyExchange,
  { rule, refusal }: HttpCharge,
  decision: Decision,
  retryAfter: number | null,
): MaybePromise<string> {
  if (refusal === "outage") {
    return `The rate limiter is unavailable. Try again in ${showWait(retryAfter ?? 1)}.`;
  }
  if (typeof rule.message === "function")
    return rule.message(exchange.request, decision, exchange.context);
  return fillMessage(rule.message, decision, retryAfter);
}
