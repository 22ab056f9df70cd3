// The codes that this process and the script share. A call is one packed argument and its reply one
// packed string, because each separate value costs ioredis and Redis more than a decision does.

export const OPERATION = {
  consume: 0,
  /** As `consume` when a rule elsewhere has refused: it may start a block, and spends nothing. */
  check: 1,
  peek: 2,
  correct: 3,
  /** As `correct` for a charge that another slot has refused: it also lifts a block that it caused. */
  undo: 4,
  renew: 5,
  reset: 6,
  block: 7,
} as const;

export type Question = "consume" | "check" | "peek";

/** Stands for a limit of `Infinity`. */
export const UNLIMITED = 2 ** 53;

export const RECORD_BYTES = 56;
/** The series of the record that holds a block. */
export const BLOCK_SERIES = -1;
