import { checkChoice, checkOptionNames } from "../../options/checks.js";
import { OptionError } from "../../options/option-error.js";
import { type LevelOptions, parseLevels } from "../../overload/levels.js";
import type { AnyExchange } from "../exchange.js";
import type { HttpRule } from "../rules/http-rule.js";
import type { Settings } from "../settings.js";
import { type FallbackChain, type FallbackRoute, parseFallbackRoutes } from "./fallbacks.js";
import { Utilization } from "./utilization.js";

export interface DegradationOptions {
  /** The rule whose utilization decides the level. Default: the first with `key: "global"`. */
  rule?: string;
  levels?: readonly LevelOptions[];
  /** What a refused request may be answered with. It gets a 503 if nothing is on offer. */
  routes?: readonly FallbackRoute[];
}

export interface Degradation {
  readonly utilization: Utilization | undefined;
  fallbacksFor(exchange: AnyExchange): FallbackChain | undefined;
}

/** Undefined unless the settings have `degradation`. */
export function parseDegradation(
  settings: Settings,
  rules: readonly HttpRule[],
): Degradation | undefined {
  const { degradation, fallbacks = {} } = settings.options;
  if (degradation === undefined) return undefined;
  checkOptionNames(degradation, ["rule", "levels", "routes"], ["degradation"]);
  const levels = parseLevels(degradation.levels ?? [], ["degradation", "levels"]);
  const fallbacksFor = parseFallbackRoutes(degradation.routes ?? [], fallbacks, settings.warnings);
  if (levels.length === 0) return { utilization: undefined, fallbacksFor };

  const rule = watchedRule(degradation.rule, rules);
  if (rule === undefined || !isGlobal(rule) || rule.quota === undefined) {
    const fix =
      'Utilization needs a rule with key: "global" and a fixed limit. Add one, or name one.';
    throw new OptionError(["degradation", "rule"], degradation.rule, fix);
  }
  return { utilization: new Utilization(rule, rule.quota, levels), fallbacksFor };
}

function watchedRule(name: string | undefined, rules: readonly HttpRule[]): HttpRule | undefined {
  if (name === undefined || rules.length === 0) return rules.find(isGlobal);
  const names = rules.map((rule) => rule.name);
  return rules[names.indexOf(checkChoice(name, names, ["degradation", "rule"]))];
}

function isGlobal(rule: HttpRule): boolean {
  return rule.key.parts.every((part) => part.label === "global");
}
