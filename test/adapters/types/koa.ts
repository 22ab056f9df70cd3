import Router from "@koa/router";
import { type RateLimitState, rateLimit } from "headgate/koa";
import Koa from "koa";
import { expectTypeOf } from "vitest";

const plain = rateLimit({
  limit: 1,
  window: "1m",
  key: (ctx) => ctx.get("x-api-key"),
  onRefused: (ctx) => ctx.throw(429),
});
new Koa().use(plain).use((ctx) => {
  expectTypeOf(ctx.state.rateLimit?.remaining).toEqualTypeOf<number | undefined>();
  return plain.peek(ctx);
});
new Router().use(plain).get("/", plain, (ctx) => plain.reset(ctx));

interface State extends RateLimitState {
  account: { id: string };
}
interface Services {
  plans: Map<string, number>;
}
const typed = rateLimit<State, Services>({
  limit: (ctx) => ctx.plans.get(ctx.state.account.id) ?? 1,
  window: "1m",
  // @ts-expect-error The state has no tenant.
  key: (ctx) => ctx.state.tenant,
});
new Koa<State, Services>()
  .use(plain)
  .use(typed)
  .use((ctx) => typed.peek(ctx));
new Router<State, Services>().use(plain, typed).get("/", plain, typed, (ctx) => {
  expectTypeOf(ctx.state.rateLimit?.remaining).toEqualTypeOf<number | undefined>();
  return plain.peek(ctx);
});

const byAccount = (ctx: Koa.ParameterizedContext<State>) => ctx.state.account.id;
new Koa<State>().use(rateLimit({ limit: 1, window: "1m", key: byAccount }));
new Router<State>().get("/", rateLimit({ limit: 1, window: "1m", key: byAccount }));
