import Koa from "koa";
import { adapter, announce, HOST, options } from "./setup.mjs";

const server = new Koa()
  .use(adapter.rateLimit(options))
  .use((ctx) => {
    ctx.body = "hello";
  })
  .listen(0, HOST, () => announce(server));
