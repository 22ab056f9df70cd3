import { createHash } from "node:crypto";
import { parseDuration } from "@headgate/core/internal";
import type { WrittenRule } from "./rule-schema.js";

const LONGEST = 120;
const CALENDAR: Record<string, string> = { month: "31d", year: "366d" };

/**
 * A name holds a rule's usage, so a default one leaves out the limit and the rule's place in the
 * file. Of rules that would share one, the longest window has the most usage to lose and keeps it.
 */
export function nameRules(rules: readonly WrittenRule[]): string[] {
  const names = rules.map((rule) => rule.name ?? defaultName(rule));
  const longest = new Map<string, number>();
  const windows = rules.map(lengthOfWindow);
  rules.forEach(({ name }, index) => {
    if (name !== undefined) return;
    longest.set(names[index], Math.max(longest.get(names[index]) ?? 0, windows[index]));
  });
  return rules.map(({ name, window }, index) =>
    name !== undefined || windows[index] === longest.get(names[index])
      ? names[index]
      : safeName(`${names[index]} ${window ?? "at once"}`),
  );
}

/** Text made fit for a rule's name, and still distinct from other text. */
export function safeName(text: string): string {
  const name = text.replace(/[^ -"$-~]/g, "_").slice(0, LONGEST);
  if (name === text) return name;
  return `${name}~${createHash("sha256").update(text).digest("hex").slice(0, 6)}`;
}

function defaultName({ scope, identify_by: keys = ["ip"], match }: WrittenRule): string {
  const level = scope ?? keys.join("+").toLowerCase();
  return safeName(match === undefined ? level : `${level} ${match.toSorted().join(", ")}`);
}

function lengthOfWindow({ window = "0s" }: WrittenRule): number {
  try {
    return parseDuration(CALENDAR[window] ?? window, []);
  } catch {
    // The rule's own check reports it.
    return 0;
  }
}
