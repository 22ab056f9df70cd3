import { type List, parseDictionary, parseList } from "structured-headers";
import { readWait, secondsToWait } from "./header-times.js";

/** What a response says of the caller's quota. */
export interface QuotaReading {
  remaining: number;
  limit: number | undefined;
  /** Until there is more; undefined if the server does not say. */
  resetMs: number | undefined;
}

type Unchecked = Omit<QuotaReading, "remaining"> & { remaining: number | undefined };

const LONGEST_FIELD = 4096;
const PREFIXES = ["ratelimit", "x-ratelimit", "x-rate-limit"];

/** The quota with the least left, in whichever style the server writes. */
export function readQuota(headers: Headers): QuotaReading | undefined {
  // A cache repeats what was true for an earlier request, perhaps someone else's.
  if (Number(headers.get("age")) > 0) return undefined;
  const styles = [
    listStyle(headers),
    [dictionaryStyle(headers)],
    ...PREFIXES.map((prefix) => [threeFieldStyle(headers, prefix)]),
  ];
  let tightest: QuotaReading | undefined;
  for (const style of styles) {
    const [reading] = style.filter(isReading).sort(tightestFirst);
    // On a tie the styles describe one quota, and the earlier style's time is the more exact.
    if (reading && reading.remaining < (tightest?.remaining ?? Infinity)) tightest = reading;
  }
  return tightest;
}

/** Drafts 8 to 11, `"api";r=7;t=12`, and draft 12, `"api";a=7;w=12`. */
function listStyle(headers: Headers): Unchecked[] {
  const policies: List = parseField(headers, "ratelimit-policy", parseList) ?? [];
  return (parseField(headers, "ratelimit", parseList) ?? []).map(([name, state]) => {
    const policy = policies.find(([other]) => isSameName(name, other))?.[1];
    // The answer in hand has just freed a slot.
    const isSlots = policy?.get("qu") === "concurrent-requests";
    return {
      remaining: asCount(state.get("r") ?? state.get("a")),
      limit: asCount(policy?.get("q")),
      resetMs: isSlots ? 0 : secondsToWait(state.get("t") ?? state.get("w") ?? policy?.get("w")),
    };
  });
}

/** Draft 7: `limit=20, remaining=7, reset=12`. */
function dictionaryStyle(headers: Headers): Unchecked {
  const members = parseField(headers, "ratelimit", parseDictionary);
  return {
    remaining: asCount(members?.get("remaining")?.[0]),
    limit: asCount(members?.get("limit")?.[0]),
    resetMs: secondsToWait(members?.get("reset")?.[0]),
  };
}

/** Draft 6 and the `X-` fields that came before it. */
function threeFieldStyle(headers: Headers, prefix: string): Unchecked {
  const count = (field: string): number | undefined =>
    asCount(parseField(headers, `${prefix}-${field}`, parseList)?.[0]?.[0]);
  return {
    remaining: count("remaining"),
    limit: count("limit"),
    resetMs: readWait(headers, `${prefix}-reset`),
  };
}

function parseField<T>(headers: Headers, name: string, parse: (text: string) => T): T | undefined {
  const text = headers.get(name);
  if (text === null || text.length > LONGEST_FIELD) return undefined;
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

function asCount(value: unknown): number | undefined {
  return typeof value === "number" && value >= 0 ? Math.floor(value) : undefined;
}

function isSameName(name: unknown, other: unknown): boolean {
  return String(name).toLowerCase() === String(other).toLowerCase();
}

function isReading(reading: Unchecked): reading is QuotaReading {
  return reading.remaining !== undefined;
}

function tightestFirst(a: QuotaReading, b: QuotaReading): number {
  return a.remaining - b.remaining || (b.resetMs ?? 0) - (a.resetMs ?? 0);
}
