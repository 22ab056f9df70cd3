import Fastify from "fastify";
import { adapter, announce, HOST, options } from "./setup.mjs";

const app = Fastify();
await app.register(adapter.rateLimit, options);
app.get("/", async () => "hello");
await app.listen({ port: 0, host: HOST });
announce(app.server);
