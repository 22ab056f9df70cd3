import { createHttpLimiter, type OptionError, type PolicyOptions } from "@headgate/core";
import { toDegradation, type WrittenDegradation, writtenPath } from "../format/degradation.js";
import type { RuleOptions } from "../format/options.js";
import type { Path } from "../source/document.js";
import type { PolicyFile } from "./policy-file.js";
import { inFileWords, snakeCase } from "./wording.js";

// Core alone knows what options mean, and stops at the first mistake. So it is asked again with
// each wrong option taken out, until it has no more to say.

type Loose = Record<string, unknown>;

/** For options that others depend on, where leaving one out would cause false mistakes. */
const STAND_INS: Loose = { limit: 1, window: "1m", key: "header:stand-in" };
/** Bounds the work that a mistake in one override causes again. */
const OVERRIDES_AT_ONCE = 50;

/** Gives the rule as far as it is right, without its overrides. */
export function checkRule(rule: RuleOptions, at: Path, file: PolicyFile): RuleOptions {
  const { overrides = {}, ...rest } = rule;
  const report = ([option, ...inner]: Path, fix: string): void => {
    const steps = option === "overrides" ? inner : inner.map(writtenStep);
    file.report([...at, writtenName(option as string, at, file), ...steps], fix);
  };
  const isKeyKnown = !file.isFaulty([...at, "identify_by"]) && !file.isFaulty([...at, "scope"]);
  const sound = mend(isKeyKnown ? rest : { ...rest, key: STAND_INS.key }, asRule, report);
  const plans = Object.entries(overrides);
  for (let start = 0; start < plans.length; start += OVERRIDES_AT_ONCE) {
    const some = Object.fromEntries(plans.slice(start, start + OVERRIDES_AT_ONCE));
    mend({ ...sound, overrides: some }, asRule, report);
  }
  return sound as unknown as RuleOptions;
}

export function checkShared(shared: Partial<PolicyOptions>, file: PolicyFile): void {
  mend({ ...shared }, asLimiter, (path, fix) => file.report(path.map(writtenStep), fix));
}

/** `rules` are each right on their own. */
export function checkNames(rules: readonly RuleOptions[], file: PolicyFile): RuleOptions[] {
  const distinct = new Map<string, RuleOptions & { index: number }>();
  rules.forEach((rule, index) => {
    const name = rule.name?.toLowerCase() ?? `#${index}`;
    const first = distinct.get(name);
    if (first === undefined) distinct.set(name, { ...rule, index });
    else if (!file.isFaulty(["rate_limits", index, "scope"])) {
      const { line } = file.positionOf(["rate_limits", first.index]);
      const fix = `The rule on line ${line} has the same name. Give this one a name of its own.`;
      file.report(["rate_limits", index, "name"], fix);
    }
  });
  return [...distinct.values()].map(({ index }) => ({
    ...rules[index],
    name: rules[index].name ?? `${index}`,
  }));
}

export function checkDegradation(
  written: WrittenDegradation,
  rules: readonly RuleOptions[],
  file: PolicyFile,
): void {
  const fallbacks = standInFallbacks(written);
  const parts: WrittenDegradation[] = [written];
  for (const part of parts) {
    const error = refusal(() => asLimiter({ rules, degradation: toDegradation(part), fallbacks }));
    if (error)
      file.report(
        ["degradation", ...writtenPath(written, error.path.slice(1))],
        inFileWords(error.fix),
      );
  }
}

/** The app supplies the real ones, so only core can miss one, at start-up. */
function standInFallbacks({ fallbacks = [] }: WrittenDegradation): Loose {
  const names = fallbacks.flatMap(({ fallback }) => fallback);
  return Object.fromEntries(
    names.filter((name) => name !== "return_503_with_retry").map((name) => [name, () => undefined]),
  );
}

export function mend(
  options: Loose,
  build: (options: Loose) => void,
  report: (path: Path, fix: string) => void,
): Loose {
  // Items of a list are taken out by a copy of a sound or later one, so count them as they go.
  const removed = new Map<unknown, number>();
  for (let error = refusal(() => build(options)); error; error = refusal(() => build(options))) {
    const path = error.path[0] === "rules" ? error.path.slice(2) : error.path;
    const [name, step] = path as [string, string | number | undefined];
    const value = options[name];
    const gone = removed.get(name) ?? 0;
    report(typeof step === "number" ? [name, step + gone] : path, inFileWords(error.fix));
    if (Array.isArray(value) && typeof step === "number" && value.length > 1) {
      options[name] = value.toSpliced(step, 1);
      removed.set(name, gone + 1);
    } else if (name === "overrides" && step !== undefined && Object.hasOwn(value as Loose, step)) {
      delete (value as Loose)[step];
    } else if (value !== STAND_INS[name]) options[name] = STAND_INS[name];
    else break;
  }
  return options;
}

function refusal(build: () => void): OptionError | undefined {
  try {
    build();
    return undefined;
  } catch (error) {
    if ((error as OptionError).code === "HEADGATE_INVALID_OPTION") return error as OptionError;
    throw error;
  }
}

function asRule(rule: Loose): void {
  asLimiter({ rules: [rule] });
}

function asLimiter(options: Loose): void {
  createHttpLimiter({ ...options, logger: { warn() {} } }, { allowEmpty: true });
}

function writtenName(option: string, rule: Path, file: PolicyFile): string {
  if (option === "key") return "identify_by";
  if (option === "limit" && file.has([...rule, "default_limit"])) return "default_limit";
  if (option === "algorithm" && !file.has([...rule, "algorithm"])) return "action";
  return snakeCase(option);
}

function writtenStep(step: string | number): string | number {
  return typeof step === "string" ? snakeCase(step) : step;
}
