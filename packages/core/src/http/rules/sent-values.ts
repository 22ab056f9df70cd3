import { parse as parseCookies } from "cookie";
import { type KeyValue, UNCLEAR } from "./key-value.js";

// Parsers differ on which of several values they read, and on what counts as the same name. So
// these take every value that an app might read, lest a client show us one and the app another.

export function readQuery(target: string, name: string): KeyValue {
  const query = new URLSearchParams(/\?([^#]*)/.exec(target)?.[1]);
  const isNamed = (field: string): boolean =>
    field === name || field.startsWith(`${name}[`) || field.startsWith(`[${name}]`);
  return onlyValue([...query].filter(([field]) => isNamed(field)).map(([, value]) => value));
}

export function readCookie(header: string | undefined, name: string): KeyValue {
  const pairs = header?.split(";").filter((pair) => pair.includes(name)) ?? [];
  const values = pairs.flatMap((pair) => parseCookies(pair)[name] ?? []);
  // Some parsers drop a value's first and last characters as soon as the first is a quote.
  return onlyValue(values.map((value) => (value.startsWith('"') ? value.slice(1, -1) : value)));
}

function onlyValue(values: readonly string[]): KeyValue {
  return values.some((value) => value !== values[0]) ? UNCLEAR : values[0] || undefined;
}
