import type { IncomingHttpHeaders } from "node:http";
import type { HttpLimiter, HttpOptions, RateLimitInfo, ScopeOptions } from "@headgate/core";
import type { Abstract, ExecutionContext, Type } from "@nestjs/common";

/** The last argument of every function in the options. */
export interface RateLimitContext {
  readonly context: ExecutionContext;
  /** A singleton provider of any of the app's modules. */
  get<T>(token: Type<T> | Abstract<T> | string | symbol): T;
}

/** What requests have on both platforms. Annotate a function's parameter to get the full type. */
export interface RateLimitRequest {
  readonly headers: IncomingHttpHeaders;
  readonly method: string;
  readonly url: string;
  readonly ip?: string;
  readonly params?: Record<string, unknown>;
  readonly query?: Record<string, unknown>;
  readonly body?: Record<string, unknown>;
  readonly user?: Record<string, unknown>;
  readonly rateLimit: RateLimitInfo;
}

/** The part of a response that Express and Fastify have in common. */
export interface RateLimitResponse {
  status(status: number): this;
  header(name: string, value: string): this;
  send(body?: unknown): unknown;
}

export type RateLimitOptions<Req = RateLimitRequest, Res = RateLimitResponse> = ScopeOptions<
  Req,
  Res,
  RateLimitContext
>;

export type RateLimitModuleOptions<Req = RateLimitRequest, Res = RateLimitResponse> = HttpOptions<
  Req,
  Res,
  RateLimitContext
>;

export type NestLimiter = HttpLimiter<unknown, unknown, RateLimitContext>;
