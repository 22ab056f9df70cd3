import { type Draft, oneOrList } from "../draft.js";
import {
  type AppliedLimit,
  childrenOf,
  covers,
  isInside,
  type Place,
  patternOf,
  showPlace,
} from "./places.js";

// NGINX sends a request to one location, and Headgate applies every rule that matches it.

const MOST_NAMED = 5;

/** Limits that agree in zone and parameters count together, so they become one rule. */
export interface Coverage {
  readonly limit: AppliedLimit;
  readonly places: Set<Place>;
}

export function groupLimits(servers: readonly Place[][]): Coverage[] {
  const groups = new Map<string, Coverage>();
  for (const place of servers.flat()) {
    for (const limit of place.limits) {
      const id = JSON.stringify([limit.zone.name, limit.size, limit.undelayed, limit.isDryRun]);
      const group = groups.get(id) ?? { limit, places: new Set() };
      groups.set(id, group);
      group.places.add(place);
    }
  }
  return [...groups.values()];
}

/** The locations without any limit that lie inside a limited one, which `skip` can leave out. */
export function skippable(servers: readonly Place[][]): Place[] {
  const limited = servers.flat().filter(({ limits }) => limits.length > 0);
  return servers.flatMap((places) => {
    const elsewhere = limited.filter((place) => !places.includes(place));
    return places.filter(
      (place) =>
        place.limits.length === 0 &&
        !place.isInternal &&
        limited.some((other) => covers(other, place)) &&
        !limited.some((other) => covers(place, other)) &&
        !elsewhere.some((other) => covers(other, place)),
    );
  });
}

/** A limited location that `match` cannot express may take requests from under a skipped one. */
export function noteSkipped(skipped: Place, servers: readonly Place[][], draft: Draft): void {
  const rival = servers
    .find((places) => places.includes(skipped))
    ?.find(
      ({ directive, path, isInternal, limits }) =>
        path === undefined &&
        !isInternal &&
        limits.length > 0 &&
        (skipped.yieldsToRegex || isInside(directive, skipped.directive)),
    );
  if (rival === undefined) return;
  const lost = `even those that ${showPlace(rival)} (line ${rival.directive.line}) limits`;
  draft.dropped(skipped.directive, `skip exempts all requests for ${patternOf(skipped)}, ${lost}.`);
}

/** The rule's `match`. Undefined if none of its places can be matched. */
export function convertPlaces(
  { limit, places }: Coverage,
  others: readonly Place[],
  draft: Draft,
): { match?: unknown } | undefined {
  const matchable = [...places].filter((place) => place.path !== undefined && !place.isInternal);
  const outermost = matchable.filter(
    (place, index) =>
      !matchable.some((other, i) => covers(other, place) && (i < index || !covers(place, other))),
  );
  const patterns = outermost.map(patternOf);
  const isEverywhere = patterns.includes("/*");
  for (const place of places) {
    const { directive } = place;
    if (!matchable.includes(place) && !isEverywhere) {
      draft.dropped(
        directive,
        `match cannot express ${showPlace(place)}. Add its paths to a rule by hand.`,
      );
    } else if (childrenOf(directive, "return").length > 0) {
      draft.changed(
        directive,
        "NGINX never applied this limit, since return answers first. The rule does apply.",
      );
    }
  }
  for (const place of outermost.filter(({ path, isExact }) => !isExact && !path?.endsWith("/"))) {
    const more = `such as ${place.path}2, which ${patternOf(place)} does not`;
    draft.changed(place.directive, `This location also takes longer names, ${more}.`);
  }

  const mayOverlap = (place: Place): boolean =>
    outermost.some((outer) => (place.path === undefined ? !outer.isExact : covers(outer, place)));
  const extra = others.filter(
    (place) => !places.has(place) && !place.isInternal && mayOverlap(place),
  );
  if (extra.length > 0) {
    const named = extra
      .slice(0, MOST_NAMED)
      .map((each) => `${showPlace(each)} (line ${each.directive.line})`);
    if (extra.length > MOST_NAMED) named.push(`${extra.length - MOST_NAMED} more`);
    draft.changed(
      limit.directive,
      `Every matching rule applies, so this one may now also count requests for ${named.join(", ")}.`,
    );
  }
  if (patterns.length === 0) return undefined;
  return isEverywhere ? {} : { match: oneOrList(patterns) };
}
