const MESSAGES = {
  HEADGATE_WAIT_TIMEOUT: "The turn would not come within the timeout.",
  HEADGATE_NEVER_FITS: "The cost is more than the limit can ever hold.",
  HEADGATE_QUEUE_FULL:
    "Too many calls are waiting already. Start fewer at once, or raise maxQueue.",
};

export type WaitErrorCode = keyof typeof MESSAGES;

/** A wait that was refused. It has spent nothing. */
export class WaitError extends Error {
  override readonly name = "WaitError";
  readonly code: WaitErrorCode;
  /** The least that the wait would still have taken; 0 where that is not known. */
  readonly retryAfterMs: number;

  constructor(code: WaitErrorCode, retryAfterMs = 0) {
    super(`headgate: ${MESSAGES[code]}`);
    this.code = code;
    this.retryAfterMs = retryAfterMs;
  }
}
