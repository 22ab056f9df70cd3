import type { Charge } from "../store/charge.js";
import type { Warnings } from "../support/logger.js";
import { inBackground } from "../support/maybe-promise.js";
import { type Decision, describe } from "./decision.js";

/**
 * Tells `onDecision` of the enforced decision and then of each shadow rule's. An observer that
 * fails never fails the request.
 */
export function announce(
  onDecision: (decision: Decision) => unknown,
  decision: Decision,
  charges: readonly Charge[],
  warnings: Warnings,
): void {
  const shadows = charges.filter((charge) => charge.rule.shadow).map(describe);
  const decisions = shadows.length < charges.length ? [decision, ...shadows] : shadows;
  for (const each of decisions) {
    inBackground(
      () => onDecision(each),
      (error) => warnings.failure("observer-failed", "onDecision", error),
    );
  }
}
