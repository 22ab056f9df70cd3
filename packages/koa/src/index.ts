import {
  type Controls,
  createHttpLimiter,
  type HttpOptions,
  type RateLimitInfo,
} from "@headgate/core";
import type { Context, Middleware } from "koa";
import { KoaExchange } from "./exchange.js";

declare module "koa" {
  interface DefaultState {
    /** The decision of the limiters that this request has passed. */
    rateLimit?: RateLimitInfo;
  }
}

export type RateLimitOptions = HttpOptions<Context, Context["response"]>;
export type RateLimitMiddleware = Middleware & Controls<Context>;

/**
 * Limits the requests that pass through it.
 *
 * @example
 * app.use(rateLimit({ limit: 100, window: "1m" }));
 */
export function rateLimit(options: RateLimitOptions): RateLimitMiddleware {
  const limiter = createHttpLimiter(options);

  const middleware: Middleware = async (ctx, next) => {
    const outcome = await limiter.check(new KoaExchange(ctx));
    if (outcome.action === "pass") await next();
    else if (outcome.action === "refuse") ctx.body = JSON.stringify(outcome.body);
  };

  return Object.assign(
    middleware,
    limiter.controls((ctx) => new KoaExchange(ctx)),
  );
}
