import { checkWholeNumber, isCount, isObject } from "../options/checks.js";
import { OptionError } from "../options/option-error.js";

/** One value for every rule, or an object with a value for each rule by name. */
export type PerRule<T> = T | Readonly<Record<string, T>>;

export type Key = string | number;

/** Throws if a per-rule object names a rule that does not exist. */
export function checkRuleNames(value: unknown, names: readonly string[], option: string): void {
  if (!isObject(value)) return;
  for (const name of Object.keys(value)) {
    if (names.includes(name)) continue;
    const fix = `No rule has that name. The rules are: ${names.join(", ")}.`;
    throw new OptionError([`a name in ${option}`], name, fix);
  }
}

/** The rule's key, or undefined if a key object leaves the rule out. */
export function keyFor(key: PerRule<Key>, rule: string): string | undefined {
  if (typeof key === "string") return key;
  if (!isPlainObject(key)) return checkKey(key, ["key"]);
  return Object.hasOwn(key, rule) ? checkKey(key[rule], ["key", rule]) : undefined;
}

/** The rule's cost, or undefined if a cost object leaves the rule out. */
export function costFor(cost: PerRule<number>, rule: string): number | undefined {
  if (isCount(cost)) return cost;
  if (!isPlainObject(cost)) return checkWholeNumber(cost, ["cost"]);
  return Object.hasOwn(cost, rule) ? checkWholeNumber(cost[rule], ["cost", rule]) : undefined;
}

function checkKey(key: unknown, path: readonly string[]): string {
  if (typeof key === "string") return key;
  if (Number.isFinite(key) || typeof key === "bigint") return String(key);
  throw new OptionError(path, key, "Give text or a number that identifies the client.");
}

/** A promise that was not awaited, or an id object, must not pass for "every rule left out". */
function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (!isObject(value)) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
