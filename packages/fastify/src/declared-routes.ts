import { subscribe } from "node:diagnostics_channel";
import type { FastifyInstance } from "fastify";
import { CONSTRAINTS, type Route } from "./route.js";

const ROUTES = Symbol.for("headgate.fastify.routes");

/** The routes with options of their own, to check at start-up. The list grows as they come. */
export function declaredRoutes(fastify: FastifyInstance & { [ROUTES]?: Route[] }): Route[] {
  if (fastify[ROUTES] !== undefined) return fastify[ROUTES];
  const routes: Route[] = [];
  fastify[ROUTES] = routes;
  fastify.addHook("onRoute", function (options) {
    const { method, url, constraints } = options;
    const rateLimit = options.config?.rateLimit;
    if (rateLimit === undefined || rateLimit === false) return;
    // Fastify's record of a route keeps its config, but not its constraints.
    if (constraints) options.config = Object.assign({ [CONSTRAINTS]: constraints }, options.config);
    routes.push({ server: this, config: { ...options.config, method, url } });
  });
  return routes;
}

// Routes that follow an un-awaited `register` are declared before the plugin loads. Fastify
// announces each new app on this channel, early enough to hear of them too.
subscribe("fastify.initialization", (message) => {
  declaredRoutes((message as { fastify: FastifyInstance }).fastify);
});
