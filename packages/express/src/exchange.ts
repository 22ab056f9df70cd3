import { NodeExchange, type RateLimitInfo } from "@headgate/core";
import type { Request, Response } from "express";
import { routePattern } from "./route-pattern.js";

/** An address and a distance that no sensible proxy setting trusts. */
const STRANGER = "203.0.113.1";
const FAR_HOP = 32;
/** Express swaps each request's prototype. Up to Node.js 22, no two then share a shape in V8. */
const HAS_UNSHARED_SHAPES = Number.parseInt(process.versions.node, 10) <= 22;

export class ExpressExchange<Ctx = undefined> extends NodeExchange<Request, Response, Ctx> {
  constructor(request: Request, response: Response, context?: Ctx) {
    super(request, response, request, response, context);
    if (HAS_UNSHARED_SHAPES) storeAsDictionary(request);
  }

  override target(): string {
    return this.request.originalUrl;
  }

  override routedPath(): string {
    return this.request.baseUrl + this.request.path;
  }

  override routePattern(): string | undefined {
    return routePattern(this.request);
  }

  override frameworkAddress(): string | undefined {
    return this.request.ip;
  }

  override trustsEveryHop(): boolean {
    return this.request.app.get("trust proxy fn")(STRANGER, FAR_HOP);
  }

  publish(info: RateLimitInfo): void {
    this.request.rateLimit = info;
  }
}

/**
 * For speed alone. On a shape of its own, each property added copies that shape and each one read
 * misses V8's caches. Deleting a property makes the object a dictionary, on which both are cheap.
 * The property is put back as it was, so only its place among the keys changes.
 */
function storeAsDictionary(request: Request): void {
  const res = Object.getOwnPropertyDescriptor(request, "res");
  if (res && Reflect.deleteProperty(request, "res")) Object.defineProperty(request, "res", res);
}
