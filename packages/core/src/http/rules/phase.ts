import { asList, checkChoice } from "../../options/checks.js";
import type { OptionPath } from "../../options/option-error.js";
import type { AnyRuleOptions } from "../options.js";
import type { RequestKey } from "./request-key.js";

/** Before authentication; before it, but with the body parsed; or after it. */
export type Phase = "early" | "body" | "late";

/** A rule runs as early as what it reads allows. */
export function phaseOf(options: AnyRuleOptions, key: RequestKey, path: OptionPath): Phase {
  const { phase, when = "always", count = "all" } = options;
  if (phase !== undefined) return checkChoice(phase, ["early", "late"], [...path, "phase"]);
  if (when === "authenticated" || key.parts.some((part) => part.source === "claims")) return "late";
  const values = [...Object.values(options), ...asList(options.key)];
  const hasFunction = values.some((value) => typeof value === "function");
  // A rule that counts responses has to see the requests that authentication rejects.
  if (count !== "all") return hasFunction ? "body" : "early";
  return hasFunction || when !== "always" ? "late" : "early";
}
