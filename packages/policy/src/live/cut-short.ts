import type { CheckedPolicy } from "../check/check-policy.js";
import { entriesOf, fieldOf, type Item, itemsOf } from "../source/document.js";

/** A valid state of the file. */
export interface Edition {
  readonly text: string;
  readonly root: Item;
  readonly policy: CheckedPolicy;
}

export interface Doubt {
  /** Whether a finished edit could look like this too. */
  readonly mayBeMeant: boolean;
  readonly reason: string;
}

const END_MARKER = /^\.\.\.(\s|$)/;

/**
 * Most beginnings of a YAML file are valid YAML, and `limit: 1000` passes through `limit: 1`. Only
 * the last good edition can show that a valid one may be unfinished.
 */
export function doubtEnding(before: Edition, now: Edition): Doubt | undefined {
  const lines = contentLines(now.text);
  const [oldLast, newLast] = [contentLines(before.text).at(-1) ?? "", lines.at(-1) ?? ""];
  // JSON ends in the brace that closes it.
  if (END_MARKER.test(newLast) || lines[0].startsWith("{")) return undefined;
  if (END_MARKER.test(oldLast)) {
    const reason = 'It looks half-written: its last line, "...", is gone. End it with that line.';
    return { mayBeMeant: false, reason };
  }
  const isShorter = !hasEndOf(before.root, now.root) || lacksRule(before.policy, now.policy);
  const isOpenEnded = !endsLine(now.text);
  if (isOpenEnded && endsLine(before.text) && (isShorter || newLast !== oldLast)) {
    const reason =
      "It looks half-written: it stops in the middle of a line. If it is whole, end it with a " +
      "line break.";
    return { mayBeMeant: false, reason };
  }
  const isLineCut = isOpenEnded && newLast !== oldLast && oldLast.startsWith(newLast);
  if (!isShorter && !isLineCut) return undefined;
  return { mayBeMeant: true, reason: "It may be half-written: it lacks a rule, or its old end." };
}

function contentLines(text: string): string[] {
  const lines = text.split(/[\r\n]+/).map((line) => line.trimEnd());
  return lines.filter((line) => !/^\s*(#|$)/.test(line));
}

function endsLine(text: string): boolean {
  return /[\r\n]/.test(text.slice(text.trimEnd().length));
}

function lacksRule(before: CheckedPolicy, now: CheckedPolicy): boolean {
  const names = new Set(now.options.rules.map(({ name }) => name));
  return before.options.rules.some(({ name }) => !names.has(name));
}

/** Whether the very last setting of `before` is still there, whatever its value. */
function hasEndOf(before: Item, now: Item | undefined): boolean {
  if (now === undefined || (now.value === null && before.value !== null)) return false;
  const entry = entriesOf(before).at(-1);
  if (entry !== undefined) return hasEndOf(entry, fieldOf(now, entry.name));
  const [items, newItems] = [itemsOf(before), itemsOf(now)];
  if (items.length === 0) return true;
  return newItems.length >= items.length && hasEndOf(items[items.length - 1], newItems.at(-1));
}
