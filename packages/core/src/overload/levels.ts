import { checkBoolean, checkChoice, checkOptionNames } from "../options/checks.js";
import { type Duration, parseDuration, parsePeriod } from "../options/duration.js";
import { OptionError, type OptionPath } from "../options/option-error.js";

/** What to give up past one threshold. */
export interface LevelOptions {
  /** The utilization past which this level applies, such as 0.8. */
  above: number;
  disableFeatures?: readonly string[];
  /** The share of the usual page size to serve, such as 0.5. */
  pageSize?: number;
  serveFromCache?: boolean;
  cacheTtl?: Duration;
  responseMode?: "minimal";
  /** Answers anonymous requests with 503. */
  rejectNewConnections?: boolean;
}

/** The levels passed, added up. These are flags for handlers: Headgate caches no response. */
export interface DegradationState {
  /** How many levels are passed. 0 is full service. */
  readonly level: number;
  readonly disabledFeatures: readonly string[];
  /** The share of the usual page size to serve. 1 is all of it. */
  readonly pageSize: number;
  readonly serveFromCache: boolean;
  readonly cacheTtlMs: number | undefined;
  readonly responseMode: "full" | "minimal";
  readonly rejectNewConnections: boolean;
}

export interface Level {
  readonly above: number;
  readonly state: DegradationState;
}

export const FULL_SERVICE: DegradationState = Object.freeze({
  level: 0,
  disabledFeatures: Object.freeze([]),
  pageSize: 1,
  serveFromCache: false,
  cacheTtlMs: undefined,
  responseMode: "full",
  rejectNewConnections: false,
});

const OPTION_NAMES = [
  "above",
  "disableFeatures",
  "pageSize",
  "serveFromCache",
  "cacheTtl",
  "responseMode",
  "rejectNewConnections",
];

/** In rising order, each with the state that it and those below it add up to. */
export function parseLevels(levels: readonly LevelOptions[], path: OptionPath): Level[] {
  if (!Array.isArray(levels)) throw new OptionError(path, levels, "Give a list of levels.");
  const rising = levels
    .map((options: LevelOptions, index) => {
      const at = [...path, index];
      checkOptionNames(options, OPTION_NAMES, at);
      return { options, at, above: checkShare(options.above, [...at, "above"]) };
    })
    .sort((a, b) => a.above - b.above);
  let state = FULL_SERVICE;
  return rising.map(({ options, at, above }) => {
    state = addLevel(state, options, at);
    return { above, state };
  });
}

function addLevel(
  below: DegradationState,
  options: LevelOptions,
  at: OptionPath,
): DegradationState {
  const { disableFeatures = [], pageSize = 1, cacheTtl, responseMode } = options;
  if (!Array.isArray(disableFeatures) || disableFeatures.some((name) => typeof name !== "string")) {
    throw new OptionError([...at, "disableFeatures"], disableFeatures, "Give a list of names.");
  }
  const flag = (name: "serveFromCache" | "rejectNewConnections"): boolean =>
    checkBoolean(options[name], [...at, name]) || below[name];
  return Object.freeze({
    level: below.level + 1,
    disabledFeatures: Object.freeze([...new Set([...below.disabledFeatures, ...disableFeatures])]),
    pageSize: Math.min(below.pageSize, checkShare(pageSize, [...at, "pageSize"])),
    serveFromCache: flag("serveFromCache"),
    cacheTtlMs: cacheTtl === undefined ? below.cacheTtlMs : parseTtl(cacheTtl, [...at, "cacheTtl"]),
    responseMode:
      responseMode === undefined
        ? below.responseMode
        : checkChoice(responseMode, ["minimal"], [...at, "responseMode"]),
    rejectNewConnections: flag("rejectNewConnections"),
  });
}

/** As for a window, a small number is nearly always meant as seconds. */
function parseTtl(ttl: Duration, path: OptionPath): number {
  return typeof ttl === "number" && ttl > 0 ? parsePeriod(ttl, path) : parseDuration(ttl, path);
}

function checkShare(value: unknown, path: OptionPath): number {
  if (typeof value === "number" && value > 0 && value <= 1) return value;
  throw new OptionError(path, value, "Use a share above 0 and up to 1, such as 0.8 for 80%.");
}
