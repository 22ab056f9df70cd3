import type { PolicyOptions } from "@headgate/core";
import { z } from "zod";
import { repeatedActions, toDegradation } from "../format/degradation.js";
import { type StoreSettings, toRule, toSharedOptions, toStoreSettings } from "../format/options.js";
import { policySchema } from "../format/policy-schema.js";
import { nameRules } from "../format/rule-names.js";
import { ruleSchema, type WrittenRule } from "../format/rule-schema.js";
import { list } from "../format/values.js";
import { type Path, readDocument } from "../source/document.js";
import { PolicyError, type Position } from "../source/mistakes.js";
import { readText } from "../source/read-text.js";
import type { Environment } from "../source/variables.js";
import { checkDegradation, checkNames, checkRule, checkShared } from "./meaning.js";
import { PolicyFile } from "./policy-file.js";
import { checkShape } from "./shape.js";

export interface ReadPolicyOptions {
  /** Where `${NAME}` is looked up. Default `process.env`. */
  env?: Environment;
}

/** A file's content, checked. Nothing is connected or watched. */
export interface CheckedPolicy {
  /** Without `store`. Every rule has a name. */
  readonly options: PolicyOptions;
  /** For `redisStore`, if the file selects Redis. */
  readonly store: StoreSettings | undefined;
  /** Where each of `options.rules` starts in the file. */
  readonly rulePositions: readonly Position[];
}

/** Rules are parsed one by one, so that a broken one hides nothing in the others. */
const outline = policySchema.extend({ rate_limits: list(z.unknown()).optional() });

/** Reads and checks a policy file without connecting to its store. Throws a `PolicyError`. */
export function readPolicy(path: string, { env }: ReadPolicyOptions = {}): CheckedPolicy {
  return parsePolicy(readText(path), { file: path, env });
}

/** The same as `readPolicy`, for YAML or JSON text. `file` names it in mistakes. */
export function parsePolicy(
  text: string,
  { file: name = "policy", env = process.env }: ReadPolicyOptions & { file?: string } = {},
): CheckedPolicy {
  const file = new PolicyFile(name, readDocument(text, name), env);
  const written = checkShape(outline, file.data, [], file);
  if (written === undefined) throw new PolicyError(file.mistakes);
  const { rate_limits: entries = [], store, degradation, ...rest } = written;
  if (entries.length === 0) {
    file.report(["rate_limits"], "List a rule, such as: - { scope: ip, limit: 100, window: 1m }");
  }

  const writtenRules = entries.map((entry, index) => readRule(entry, rulePath(index), file));
  const names = nameRules(writtenRules);
  const rules = writtenRules.map((rule, index) => toRule(rule, names[index]));
  const sound = rules.map((rule, index) => checkRule(rule, rulePath(index), file));
  const distinct = checkNames(sound, file);
  const shared = toSharedOptions(rest);
  checkShared(shared, file);
  if (degradation !== undefined) {
    for (const path of repeatedActions(degradation)) {
      file.reportName(["degradation", ...path], "is given twice in this trigger. Keep one.");
    }
    checkDegradation(degradation, distinct, file);
  }
  const settings = store && toStoreSettings(store);

  if (file.mistakes.length > 0) throw new PolicyError(file.mistakes);
  return {
    options: { rules, ...shared, ...(degradation && { degradation: toDegradation(degradation) }) },
    store: settings,
    rulePositions: rules.map((_rule, index) => file.positionOf(rulePath(index))),
  };
}

function rulePath(index: number): Path {
  return ["rate_limits", index];
}

/** Parses a rule, and checks the words that only files have. */
function readRule(entry: unknown, at: Path, file: PolicyFile): WrittenRule {
  const rule = checkShape(ruleSchema, entry, at, file);
  if (rule === undefined) {
    for (const name of ["scope", "limit", "window"]) file.excuse([...at, name]);
    return {};
  }
  const { scope, action, algorithm } = rule;
  if (rule.limit !== undefined && rule.default_limit !== undefined) {
    file.report([...at, "default_limit"], "It means the same as limit. Keep one of them.");
  }
  if (scope === "endpoint" && rule.match === undefined) {
    file.report([...at, "match"], 'Name the endpoint, as in match: "POST /api/export".');
  }
  if (action === "delay" && algorithm !== undefined && algorithm !== "leaky-bucket") {
    file.report([...at, "action"], "Only a leaky bucket delays. Remove action or algorithm.");
  }
  if (action === "reject" && algorithm === "leaky-bucket") {
    file.report([...at, "action"], "A leaky bucket delays. Remove action or algorithm.");
  }
  if (action === "shadow" && rule.shadow === false) {
    file.report([...at, "shadow"], 'That contradicts "action: shadow". Remove one of them.');
  }
  return rule;
}
