// Nest's own metadata keys. Those of optional packages cannot be imported, so all are spelled here.

export const GUARDS = "__guards__";
export const INTERCEPTORS = "__interceptors__";
export const FILTERS = "__exceptionFilters__";
export const GATEWAY_SERVER = "websockets:is_socket";
const FIELD_RESOLVER = ["graphql:resolve_property", "graphql:resolve_reference"];

export const isRoute = marked("method");
export const isEventStream = marked("__sse__");
export const isGateway = marked("websockets:is_gateway");
export const isFieldResolver = marked(...FIELD_RESOLVER);
export const isResolver = marked("graphql:resolver_type", ...FIELD_RESOLVER);

export function pathOf(controller: object): unknown {
  return Reflect.getMetadata("path", controller);
}

/** Binds an enhancer once, ahead of any that other decorators have added or will add. */
export function bindFirst(kind: string, enhancer: object, target: object): void {
  Reflect.defineMetadata(kind, [enhancer, ...others(kind, enhancer, target)], target);
}

export function bindLast(kind: string, enhancer: object, target: object): void {
  Reflect.defineMetadata(kind, [...others(kind, enhancer, target), enhancer], target);
}

function others(kind: string, enhancer: object, target: object): object[] {
  const bound: object[] = Reflect.getMetadata(kind, target) ?? [];
  return bound.filter((each) => each !== enhancer);
}

/** Reading metadata takes longer than a decision does, so a mark once found is remembered. */
function marked(...keys: string[]): (target: object) => boolean {
  const found = new WeakSet<object>();
  return (target) => {
    if (found.has(target)) return true;
    const isMarked = keys.some((key) => Reflect.hasMetadata(key, target));
    if (isMarked) found.add(target);
    return isMarked;
  };
}
