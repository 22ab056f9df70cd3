// Fastify: one limit for the whole app, and a stricter one on a route.
import Fastify from "fastify";
import { rateLimit } from "headgate/fastify";
import { listen } from "../support/listen.js";

const app = Fastify();

await app.register(rateLimit, { name: "app", limit: 5, window: "10m" });

app.get("/", async (request) => ({ remaining: request.rateLimit?.remaining }));
app.post(
  "/export",
  { config: { rateLimit: { name: "export", limit: 2, window: "1h" } } },
  async () => ({ exported: true }),
);
app.get("/health", { config: { rateLimit: false } }, async () => ({ healthy: true }));

// In place of app.listen(), so that this starts like the other examples.
await app.ready();
listen(app.routing, (url) => `Try: curl -i '${url}/?try=[1-6]'`);
