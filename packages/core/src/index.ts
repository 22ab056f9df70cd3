export type { Algorithm, AlgorithmName, Quota } from "./algorithms/algorithm.js";
export { Usage } from "./algorithms/usage.js";
export type { Decision, RuleDecision } from "./limiter/decision.js";
export {
  type ConsumeOptions,
  createLimiter,
  type Limiter,
  type LimiterOptions,
} from "./limiter/limiter.js";
export type { Key, PerRule } from "./limiter/per-rule.js";
export { type MemoryStore, type MemoryStoreOptions, memoryStore } from "./memory/memory-store.js";
export {
  checkBoolean,
  checkChoice,
  checkFunction,
  checkOptionNames,
  checkWholeNumber,
} from "./options/checks.js";
export { type Duration, parseDuration } from "./options/duration.js";
export { OptionError, type OptionPath } from "./options/option-error.js";
export type { QuotaOptions } from "./options/quota.js";
export type { Plan, RuleOptions } from "./options/rule.js";
export { checkLogger } from "./options/services.js";
export * as accounting from "./store/accounting.js";
export {
  type Charge,
  type ChargedRule,
  createCharge,
  type RefusalCause,
  stopsCall,
} from "./store/charge.js";
export type { Correction, Store } from "./store/store.js";
export type { Logger } from "./support/logger.js";
export { andThen, isPromise, type MaybePromise } from "./support/maybe-promise.js";
