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

export const FLAG = {
  /** The reply is to show a log's oldest charges, as it does after a refusal. */
  watched: 1,
  shadow: 2,
  /** The last charge of its request. */
  last: 4,
} as const;

export const RECORD_BYTES = 48;
/** The series of the record that holds a block. */
export const BLOCK_SERIES = -1;
