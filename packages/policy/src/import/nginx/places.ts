import { quote } from "../../source/mistakes.js";
import { isPlainPath, prefixPattern } from "../draft.js";
import type { Limit } from "./limits.js";
import type { Directive } from "./parse.js";

export interface AppliedLimit extends Limit {
  readonly isDryRun: boolean;
}

/** Where NGINX can send a request: a location, or a server for what no location takes. */
export interface Place {
  readonly directive: Directive;
  /** Undefined for a regular expression, a name, or a path that `match` cannot spell. */
  readonly path: string | undefined;
  readonly isExact: boolean;
  /** Whether a regular expression elsewhere in the server can take its requests. */
  readonly yieldsToRegex: boolean;
  /** Whether only NGINX itself sends requests here. */
  readonly isInternal: boolean;
  readonly limits: readonly AppliedLimit[];
}

const KINDS = ["limit_req", "limit_conn"];

/** The places of each server. A file without a server block is the inside of one. */
export function readServers(root: Directive, limits: readonly Limit[]): Place[][] {
  const byDirective = new Map(limits.map((limit) => [limit.directive, limit]));

  const serversIn = (chain: Directive[]): Directive[][] =>
    childrenOf(chain[0], "http", "server").flatMap((child) =>
      child.name === "http" ? serversIn([child, ...chain]) : [[child, ...chain]],
    );
  const locationsIn = (chain: Directive[]): Place[] =>
    childrenOf(chain[0], "location").flatMap((child) => [
      { ...readLocation(child), limits: limitsAt([child, ...chain], byDirective) },
      ...locationsIn([child, ...chain]),
    ]);

  const servers = serversIn([root]);
  const chains = servers.length > 0 ? servers : [[...childrenOf(root, "http"), root]];
  return chains.map((chain) => {
    const locations = locationsIn(chain);
    if (locations.some(({ path, isExact }) => path === "/" && !isExact)) return locations;
    const rest = { path: "/", isExact: false, yieldsToRegex: true, isInternal: false };
    return [{ ...rest, directive: chain[0], limits: limitsAt(chain, byDirective) }, ...locations];
  });
}

/** Whether the `match` entry for `outer` takes the requests of `inner` too. */
export function covers(outer: Place, inner: Place): boolean {
  if (outer.path === undefined || inner.path === undefined) return false;
  if (outer.isExact) return inner.isExact && outer.path === inner.path;
  return `${inner.path}/`.startsWith(prefixPattern(outer.path).slice(0, -1));
}

export function isInside(inner: Directive, outer: Directive): boolean {
  return childrenOf(outer, "location").some((child) => child === inner || isInside(inner, child));
}

export function patternOf({ path = "/", isExact }: Place): string {
  return isExact ? path : prefixPattern(path);
}

export function showPlace({ directive }: Place): string {
  return quote([directive.name, ...directive.args].join(" "));
}

export function childrenOf({ block = [] }: Directive, ...names: string[]): Directive[] {
  return block.filter(({ name }) => names.includes(name));
}

function readLocation(directive: Directive): Omit<Place, "limits"> {
  const [, modifier, path] = /^(=|\^~|~\*?|@)? ?(.*)/s.exec(directive.args.join(" ")) ?? [];
  const isLiteral = modifier === undefined || modifier === "=" || modifier === "^~";
  return {
    directive,
    path: isLiteral && isPlainPath(path) ? path : undefined,
    isExact: modifier === "=",
    yieldsToRegex: modifier === undefined,
    isInternal: modifier === "@" || childrenOf(directive, "internal").length > 0,
  };
}

/** `chain` runs from the block outwards. A block inherits only the kinds that it does not set. */
function limitsAt(chain: Directive[], limits: ReadonlyMap<Directive, Limit>): AppliedLimit[] {
  // `return` answers before the limits are checked. One written beside it is meant all the same.
  const givers = childrenOf(chain[0], "return").length > 0 ? [chain[0]] : chain;
  const nearest = (blocks: Directive[], name: string): Directive[] =>
    blocks.map((block) => childrenOf(block, name)).find((found) => found.length > 0) ?? [];
  return KINDS.flatMap((kind) => {
    const isDryRun = nearest(chain, `${kind}_dry_run`)[0]?.args[0]?.toLowerCase() === "on";
    return nearest(givers, kind).map((each) => ({ ...(limits.get(each) as Limit), isDryRun }));
  });
}
