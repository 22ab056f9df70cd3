// The codes that this process and the script share. A call is one packed argument and its reply one
// packed string, because each separate value costs ioredis and Redis more than a decision does.

export const OPERATION = {
  consume: 0,
  /** As `consume` when a rule elsewhere has refused: it may start a block, and spends nothing. */
  check: 1,
  peek: 2,
  correct: 3,
  renew: 4,
  reset: 5,
  block: 6,
} as const;

export type Question = "consume" | "check" | "peek";

/** Flags of a charge. The reply for a watched one holds its usage, as it does after a refusal. */
export const CHARGE = { watched: 1, shadow: 2 } as const;

/** A result's first byte is the sum of one of these, or none, and of the `RESULT` flags. */
export const REFUSED = { limit: 1, block: 2 } as const;
export const RESULT = { spent: 4, withUsage: 8 } as const;
