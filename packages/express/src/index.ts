import {
  andThen,
  type Controls,
  createHttpLimiter,
  type HttpOptions,
  isPromise,
  type RateLimitInfo,
} from "@headgate/core";
import type { Request, RequestHandler, Response } from "express";
import { ExpressExchange } from "./exchange.js";

declare global {
  namespace Express {
    interface Request {
      /** The decision of the limiters that this request has passed. */
      rateLimit?: RateLimitInfo;
    }
  }
}

export type RateLimitOptions = HttpOptions<Request, Response>;
export type RateLimitMiddleware = RequestHandler & Controls<Request>;

/**
 * Limits the requests that pass through it.
 *
 * @example
 * app.use(rateLimit({ limit: 100, window: "1m" }));
 */
export function rateLimit(options: RateLimitOptions): RateLimitMiddleware {
  const limiter = createHttpLimiter(options);

  const middleware: RequestHandler = (request, response, next) => {
    const done = andThen(limiter.check(new ExpressExchange(request, response)), (outcome) => {
      if (outcome.action === "pass") next();
      else if (outcome.action === "refuse") response.end(JSON.stringify(outcome.body));
    });
    // Express 4 ignores a rejected promise, and both versions read a falsy error as "go on".
    if (isPromise(done)) done.then(undefined, (error) => next(error || new Error("Rejected")));
  };

  const controls = limiter.controls(
    (request) => new ExpressExchange(request, request.res as Response),
  );
  return Object.assign(middleware, controls);
}
