import { type Entry, type LineParser, splitRequestLine, statusOf, USER } from "./entry.js";
import { BASIC_FIELDS, foldName, usualPaths } from "./json-fields.js";
import { parseLogTime } from "./log-time.js";
import { remembering } from "./remembering.js";

type Json = Record<string, unknown>;
/** A key of the line, and the folded names that lead on from it. */
type Place = readonly [key: string, further: readonly string[]];
/** For each field, the places that lines with these keys can have it in. */
type Layout = readonly (readonly Place[])[];

/** Reads one JSON object a line. `chosenPaths` replace the usual places of their fields. */
export function jsonFormatParser(
  wanted: readonly string[],
  chosenPaths: ReadonlyMap<string, string>,
): LineParser {
  const paths = [...BASIC_FIELDS, ...wanted].map((field) => {
    const chosen = chosenPaths.get(field);
    return (chosen === undefined ? usualPaths(field) : [chosen]).map(foldName);
  });
  const layoutFor = remembering((keys) => findLayout(JSON.parse(keys), paths));
  let lastKeys: string[] = [];
  let layout = layoutFor("[]");

  return (line) => {
    let json: Json;
    try {
      json = JSON.parse(line);
    } catch {
      return "cut short, or not valid JSON";
    }
    const keys = Object.keys(json);
    if (keys.length !== lastKeys.length || keys.some((key, index) => key !== lastKeys[index])) {
      layout = layoutFor(JSON.stringify(keys));
      lastKeys = keys;
    }
    return toEntry(
      layout.map((places) => valueAt(json, places)),
      wanted,
    );
  };
}

function toEntry(values: (string | undefined)[], wanted: readonly string[]): Entry | string {
  const [timeText, address, requestLine, method, target, status] = values;
  if (!timeText) return "no time field; name it with --field time=NAME";
  const time = parseLogTime(timeText);
  if (time === undefined) return "its time is in no known format";
  const request = requestLine ? splitRequestLine(requestLine) : undefined;
  if (requestLine === "" && !target) return "no HTTP request, so no limiter would see it";
  if (!address && !target) return "neither an address nor a path; name them with --field";

  let details: Record<string, string> | undefined;
  wanted.forEach((name, index) => {
    const value = values[BASIC_FIELDS.length + index];
    // A 401 is logged with whatever name the client claimed.
    if (!value || (name === USER && status === "401")) return;
    details ??= {};
    details[name] = value;
  });
  return {
    time,
    address: address || undefined,
    method: method?.toUpperCase() || request?.[0],
    target: request !== undefined && target === requestLine ? request[1] : target || undefined,
    status: statusOf(status),
    details,
  };
}

function findLayout(keys: readonly string[], paths: readonly string[][]): Layout {
  const byFoldedName = new Map(keys.map((key) => [foldName(key), key]));
  return paths.map((candidates) =>
    candidates.flatMap((path): Place[] => {
      const flat = byFoldedName.get(path);
      if (flat !== undefined) return [[flat, []]];
      const [first, ...further] = path.split(".");
      const nested = byFoldedName.get(first);
      return nested === undefined ? [] : [[nested, further]];
    }),
  );
}

/** Empty if the line has the field but no value in it, and undefined if it has no such field. */
function valueAt(json: Json, places: readonly Place[]): string | undefined {
  let found: string | undefined;
  for (const [key, further] of places) {
    const value = further.reduce(childOf, json[key]);
    const scalar = Array.isArray(value) ? value.filter(isScalar).join(", ") : value;
    if (scalar === null || scalar === "" || scalar === "-") found = "";
    else if (isScalar(scalar)) return String(scalar).trim();
  }
  return found;
}

function isScalar(value: unknown): value is string | number {
  return typeof value === "string" || typeof value === "number";
}

const folded = remembering(foldName);

function childOf(parent: unknown, name: string): unknown {
  if (typeof parent !== "object" || parent === null) return undefined;
  for (const key in parent) if (folded(key) === name) return (parent as Json)[key];
  return undefined;
}
