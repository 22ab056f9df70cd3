import { checkOptionNames } from "./checks.js";
import { OptionError, type OptionPath } from "./option-error.js";

export interface WrittenRule<T> {
  readonly options: T;
  readonly path: OptionPath;
}

/** Finds a limiter's rules, written inline or under `rules`, and checks every option's name. */
export function listRules<T>(
  options: object,
  ruleNames: readonly string[],
  sharedNames: readonly string[],
): WrittenRule<T>[] {
  checkOptionNames(options, [...new Set([...ruleNames, "rules", ...sharedNames])], []);
  const { rules } = options as { rules?: unknown };
  const inline = Object.entries(options).filter(
    ([name, value]) => value !== undefined && name !== "rules" && !sharedNames.includes(name),
  );
  if (rules === undefined) {
    return inline.length === 0 ? [] : [{ options: Object.fromEntries(inline) as T, path: [] }];
  }
  if (inline.length > 0) {
    const [name, value] = inline[0];
    throw new OptionError([name], value, "Beside rules, it applies to none. Move it into a rule.");
  }
  if (!Array.isArray(rules)) throw new OptionError(["rules"], rules, "Give a list of rules.");
  return rules.map((rule, index) => {
    checkOptionNames(rule, ruleNames, ["rules", index]);
    return { options: rule, path: ["rules", index] };
  });
}

export function missingRules(): OptionError {
  const fix = 'Give a rule, such as { limit: 100, window: "1m" }, or a list under rules.';
  return new OptionError(["limit"], undefined, fix);
}
