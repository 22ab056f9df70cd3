import { entriesOf, fieldOf, type Item, itemsOf, readDocument } from "../source/document.js";

export interface Doubt {
  /** Whether a finished edit could look like this too. */
  readonly mayBeMeant: boolean;
  readonly reason: string;
}

const END_MARKER = /^\.\.\.(\s|$)/;

/**
 * Most beginnings of a YAML file are valid YAML, and `limit: 1000` passes through `limit: 1`. Only
 * the last good version can show that a valid one may be unfinished. Both texts must parse.
 */
export function doubtEnding(before: string, now: string): Doubt | undefined {
  const [oldLines, newLines] = [contentLines(before), contentLines(now)];
  const [oldLast, newLast] = [oldLines[oldLines.length - 1], newLines[newLines.length - 1]];
  // JSON ends in the brace that closes it.
  if (END_MARKER.test(newLast) || newLines[0].startsWith("{")) return undefined;
  if (END_MARKER.test(oldLast)) {
    const reason = 'It looks half-written: its last line, "...", is gone. End it with that line.';
    return { mayBeMeant: false, reason };
  }
  const isLineCut = oldLast !== newLast && oldLast.startsWith(newLast);
  const lostItsEnd = isLineCut || !hasEndOf(readDocument(before, ""), readDocument(now, ""));
  const lostLineBreak = endsLine(before) && !endsLine(now);
  if (lostItsEnd && lostLineBreak) {
    const reason =
      "It looks half-written: it stops early, in the middle of a line. If it is whole, end it " +
      "with a line break.";
    return { mayBeMeant: false, reason };
  }
  if (!lostItsEnd && (!lostLineBreak || oldLast === newLast)) return undefined;
  return { mayBeMeant: true, reason: "It may be half-written: it no longer ends as it did." };
}

function contentLines(text: string): string[] {
  const lines = text.split(/[\r\n]+/).map((line) => line.trimEnd());
  return lines.filter((line) => !/^\s*(#|$)/.test(line));
}

function endsLine(text: string): boolean {
  return /[\r\n]/.test(text.slice(text.trimEnd().length));
}

/** Whether the very last setting of `before` is still there, whatever its value. */
function hasEndOf(before: Item, now: Item | undefined): boolean {
  if (now === undefined || (now.value === null && before.value !== null)) return false;
  const entry = entriesOf(before).at(-1);
  if (entry !== undefined) return hasEndOf(entry, fieldOf(now, entry.name));
  const items = itemsOf(before);
  if (items.length === 0) return true;
  const newItems = itemsOf(now);
  return newItems.length >= items.length && hasEndOf(items[items.length - 1], newItems.at(-1));
}
