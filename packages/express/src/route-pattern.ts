import type { Request } from "express";

/** What Express 4 and 5 keep for each `use` and each route. */
interface Layer {
  readonly route?: object;
  readonly handle: { readonly stack?: readonly Layer[] };
  /** The mount path as the app wrote it. Before Express 5.3 it is not kept. */
  readonly rawPath?: unknown;
}

const patterns = new WeakMap<object, string>();

/**
 * The route's pattern, with the mount paths above it. `request.baseUrl` will not do for those: it
 * is text from the client, who could spell a new quota into it.
 */
export function routePattern({ app, route }: Request): string | undefined {
  if (route === undefined) return undefined;
  let pattern = patterns.get(route);
  if (pattern === undefined) {
    const { stack } = app._router ?? app.router;
    pattern = withoutLastSlash(app.path()) + (mountOf(route, stack) ?? "") + route.path;
    patterns.set(route, pattern);
  }
  return pattern;
}

/** A mount whose path is not kept goes by its position, which is the same in every process. */
function mountOf(route: object, stack: readonly Layer[]): string | undefined {
  for (const [position, layer] of stack.entries()) {
    if (layer.route === route) return "";
    const below = mountOf(route, layer.handle.stack ?? []);
    if (below !== undefined) return withoutLastSlash(layer.rawPath ?? `/#${position}`) + below;
  }
  return undefined;
}

function withoutLastSlash(path: unknown): string {
  return String(path).replace(/\/$/, "");
}
