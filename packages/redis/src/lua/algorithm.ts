/**
 * The twin of core's `Algorithm`, whose files explain the arithmetic. Each step is a piece of Lua
 * that is spliced into the script's one loop, where the usage and the quota are local variables.
 * Functions and tables would be built anew on every call, and cost more than the arithmetic.
 */
export interface LuaAlgorithm {
  /** True of the quota's `code` if this is its algorithm. */
  readonly when: string;
  /** Applies the time from `at` to `now`. */
  readonly advance: string;
  /** Sets `counted`. */
  readonly used: string;
  /** Sets `lifetime`. This is core's `timeUntil` for a target of 0. */
  readonly timeUntilEmpty: string;
  /** Sets `isOpen`, for the charge made at `chargedAt`. */
  readonly isOpen: string;
  /** Adds `amount` at `chargedAt`. */
  readonly add: string;
}
