import { type Entry, ROUTE } from "../logs/entry.js";

const LONGEST_PATH = 200;
const ORIGIN = /^https?:\/\/[^/]*/i;
/** A whole segment that is a number, a UUID, or a long token with a digit in it. */
const ID = /\/(?:\d+|[\da-f-]{36}|(?=[a-z_]*\d)\w{20,})(?=\/|$)/gi;

/** Such as `GET /users/:id`. The query is left out, as it may hold a credential. */
export function routeOf({ method = "GET", target, details }: Entry): string {
  if (target === undefined) return details?.[ROUTE] ?? "(not logged)";
  const query = target.indexOf("?");
  const path = target.slice(0, query === -1 ? LONGEST_PATH : Math.min(query, LONGEST_PATH));
  return `${method} ${details?.[ROUTE] ?? path.replace(ORIGIN, "").replace(ID, "/:id")}`;
}
