import { NodeExchange, type RateLimitInfo } from "@headgate/core";
import type { FastifyReply, FastifyRequest } from "fastify";
import { fillPattern } from "./routed-path.js";
import { trustsEveryHop } from "./trust.js";

export class FastifyExchange<Ctx = undefined> extends NodeExchange<
  FastifyRequest,
  FastifyReply,
  Ctx
> {
  constructor(request: FastifyRequest, reply: FastifyReply, context?: Ctx) {
    super(request, reply, request.raw, reply.raw, context);
  }

  override target(): string {
    return this.request.originalUrl;
  }

  override routedPath(): string {
    const pattern = this.routePattern();
    return pattern === undefined ? this.request.url : fillPattern(pattern, this.request.params);
  }

  override routePattern(): string | undefined {
    return this.request.routeOptions.url;
  }

  override frameworkAddress(): string | undefined {
    return this.request.ip;
  }

  override trustsEveryHop(): boolean {
    return trustsEveryHop(this.request);
  }

  override responseHeader(name: string): string | undefined {
    return this.response.getHeader(name)?.toString();
  }

  override setHeader(name: string, value: string): void {
    this.response.header(inLowerCase(name), value);
  }

  override setStatus(status: number): void {
    this.response.code(status);
  }

  publish(info: RateLimitInfo): void {
    this.request.rateLimit = info;
  }
}

const lowerCaseNames = new Map<string, string>();

/**
 * Fastify would make a new lower-case name for each response, which V8 must then hash and look up.
 * The names are the few in core's source.
 */
function inLowerCase(name: string): string {
  let lower = lowerCaseNames.get(name);
  if (lower === undefined) {
    lower = name.toLowerCase();
    lowerCaseNames.set(name, lower);
  }
  return lower;
}

/** For `peek`, `reset` and `block`, which read a request and have no way to reach its reply. */
export class ReadOnlyExchange extends FastifyExchange {
  constructor(request: FastifyRequest) {
    super(request, {} as FastifyReply);
  }

  override onClose(): void {}
}
