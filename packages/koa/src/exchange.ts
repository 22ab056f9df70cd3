import { NodeExchange, type RateLimitInfo } from "@headgate/core";
import type { Context } from "koa";

export class KoaExchange extends NodeExchange<Context, Context["response"]> {
  constructor(ctx: Context) {
    super(ctx, ctx.response, ctx.req, ctx.res);
  }

  override target(): string {
    return this.request.originalUrl;
  }

  override routedPath(): string {
    return (this.request.mountPath ?? "") + this.request.path;
  }

  override routePattern(): string | undefined {
    return this.request._matchedRoute?.toString();
  }

  override user(): unknown {
    return this.request.state.user;
  }

  override frameworkAddress(): string | undefined {
    return this.request.ip || undefined;
  }

  override trustsEveryHop(): boolean {
    const { proxy, maxIpsCount } = this.request.app;
    return proxy && !maxIpsCount;
  }

  override forwardedFor(): string | undefined {
    return this.header(this.request.app.proxyIpHeader.toLowerCase());
  }

  override setStatus(status: number): void {
    this.request.status = status;
  }

  publish(info: RateLimitInfo): void {
    this.request.state.rateLimit = info;
  }
}
