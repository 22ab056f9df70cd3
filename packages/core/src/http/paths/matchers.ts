import type { AnyExchange } from "../exchange.js";
import type { Pattern } from "./pattern.js";
import { PatternTree } from "./pattern-tree.js";
import { foldSegment, isPathOf, isUnreadable, readingsOf, spellingOf } from "./readings.js";

/** For `match`: finds every entry that the request could be routed by, maybe more than once. */
export function lenientMatcher<T extends { readonly pattern: Pattern }>(
  entries: readonly T[],
): (exchange: AnyExchange) => T[] {
  const tree = new PatternTree<T>();
  for (const entry of entries) {
    const { segments, isPrefix } = entry.pattern;
    const folded = segments.filter((each) => each !== "").map((each) => each && foldSegment(each));
    tree.add(folded, isPrefix, entry);
  }
  const collect = (target: string, found: T[]): void => {
    if (isUnreadable(target)) found.push(...entries);
    else for (const reading of readingsOf(target)) tree.collect(reading, foldSegment, found);
  };
  return (exchange) => {
    const target = exchange.target();
    const routed = exchange.routedPath();
    const found: T[] = [];
    collect(target, found);
    if (routed !== undefined && !isPathOf(routed, target)) collect(routed, found);
    if (found.length === 0) return found;
    const method = exchange.method();
    const fits = ({ pattern }: T): boolean =>
      takes(pattern, method) || takes(pattern, routedMethod(method));
    return found.every(fits) ? found : found.filter(fits);
  };
}

/** For `skip`, where it is a generous match that would be the way round. */
export function strictMatcher(patterns: readonly Pattern[]): (exchange: AnyExchange) => boolean {
  const tree = new PatternTree<Pattern>();
  for (const pattern of patterns) tree.add(pattern.segments, pattern.isPrefix, pattern);
  return (exchange) => {
    const spelling = spellingOf(exchange.target());
    if (spelling === undefined) return false;
    const found: Pattern[] = [];
    tree.collect(spelling, String, found);
    const endsInSlash = spelling[spelling.length - 1] === "";
    return found.some(
      (pattern) => takes(pattern, exchange.method()) && !(endsInSlash && endsInParameter(pattern)),
    );
  };
}

/** Routers send HEAD to the GET handler. */
export function routedMethod(method: string): string {
  return method === "HEAD" ? "GET" : method;
}

function takes(pattern: Pattern, method: string): boolean {
  return pattern.method === undefined || pattern.method === method;
}

/** `/users/` is the list of users to most routers, and not `/users/:id`. */
function endsInParameter({ segments, isPrefix }: Pattern): boolean {
  return !isPrefix && segments[segments.length - 1] === undefined;
}
