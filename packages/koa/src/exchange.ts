import { NodeExchange, type RateLimitInfo } from "@headgate/core";
import type { Context } from "koa";

/** What @koa/router keeps for each `use` and each route. */
interface Layer {
  readonly path: string | RegExp;
  readonly methods: readonly string[];
}

export class KoaExchange extends NodeExchange<Context, Context["response"]> {
  /** The names of the headers set so far. */
  readonly fields: string[] = [];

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
    const { matched = [], _matchedRoute, method, mountPath = "" } = this.request;
    // Inside `router.use`, the matched route is the middleware's own pattern.
    const routes = (matched as Layer[]).filter((layer) => layer.methods.includes(method));
    const route = routes.find((layer) => layer.path === _matchedRoute) ?? routes[0];
    const pattern = route?.path ?? _matchedRoute;
    return pattern === undefined ? undefined : `${mountPath}${pattern}`;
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
    const name = this.request.app.proxyIpHeader;
    // Koa's default is spared a new lower-case name for each request.
    return name === "X-Forwarded-For" ? super.forwardedFor() : this.header(name.toLowerCase());
  }

  override setHeader(name: string, value: string): void {
    super.setHeader(name, value);
    this.fields.push(name);
  }

  override setStatus(status: number): void {
    this.request.status = status;
  }

  publish(info: RateLimitInfo): void {
    this.request.state.rateLimit = info;
  }
}
