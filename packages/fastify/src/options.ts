import type { HttpOptions, ScopeOptions } from "@headgate/core";
import type { FastifyReply, FastifyRequest } from "fastify";

export type RateLimitOptions = HttpOptions<FastifyRequest, FastifyReply>;

/** A route's `config.rateLimit`. */
export type RouteRateLimitOptions = ScopeOptions<FastifyRequest, FastifyReply>;
