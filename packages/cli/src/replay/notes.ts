import type { PolicyOptions } from "@headgate/core";
import { FORWARDED_FOR } from "../logs/entry.js";
import type { LogReader } from "../logs/log-reader.js";
import { keyKindsOf, type PolicyRule } from "../rules/policy-rules.js";
import { showCount } from "../terminal/figures.js";
import { assumptionsFor } from "./needs.js";

/** Where a replay of these logs can differ from the policy at work. */
export function notesOn(
  policy: PolicyOptions,
  rules: readonly PolicyRule[],
  unjudged: ReadonlySet<string>,
  { logged, hasFractionsOfSeconds, requestsWithoutAddress }: LogReader,
): string[] {
  const judged = rules.filter(({ name }) => !unjudged.has(name));
  const notes = judged.flatMap((rule) => assumptionsFor(rule, rules, logged));
  for (const { name } of judged.filter(({ written }) => written.adaptive)) {
    notes.push(`Rule "${name}" is adaptive. A log has no health, so it kept its full limit.`);
  }
  if (requestsWithoutAddress > 0 && judged.some(mayCountByAddress)) {
    notes.push(
      `The log has ${showCount(requestsWithoutAddress, "request")} without a client address. ` +
        "Where a rule counted by address, it took them all for one client.",
    );
  }
  if (policy.degradation !== undefined) {
    notes.push("Degradation and its fallbacks were left out.");
  }
  if (policy.trustProxy && !logged.has(FORWARDED_FOR)) {
    notes.push("No X-Forwarded-For was read, so the logged address was taken as the client's.");
  }
  if (!hasFractionsOfSeconds && judged.some(feelsFractionsOfSeconds)) {
    notes.push(
      "The log's times are whole seconds, so each second's requests arrived together. " +
        "That overstates bursts and delays.",
    );
  }
  return notes;
}

function mayCountByAddress(rule: PolicyRule): boolean {
  if (rule.compiled.key.isShared) return false;
  const usesAddress = keyKindsOf(rule).some((kind) => kind === "ip" || kind === "fingerprint");
  return usesAddress || rule.written.ifMissing !== "skip";
}

function feelsFractionsOfSeconds({ quota }: PolicyRule): boolean {
  const { algorithm, limit, capacity, window } = quota;
  return algorithm.queues || (window * capacity) / limit <= 1000;
}
