import { type Charge, type Quota, type RefusalCause, Usage } from "@headgate/core";
import { RESULT } from "./wire.js";

const REFUSALS: readonly (RefusalCause | undefined)[] = [undefined, "limit", "block"];

/** Reads what the script returned, one operation after another. */
export class Reply {
  readonly serverTime: number;
  /** False when the call came after its deadline. */
  readonly hasRun: boolean;

  readonly #bytes: Buffer;
  #position = 0;

  /** `sentAt` and `receivedAt` are by `performance.now()`. */
  constructor(
    bytes: Buffer,
    readonly sentAt: number,
    readonly receivedAt: number,
    readonly testTime: number | undefined,
  ) {
    this.#bytes = bytes;
    this.serverTime = this.number();
    this.hasRun = bytes[this.#position++] === 1;
  }

  number(): number {
    this.#position += 8;
    return this.#bytes.readDoubleLE(this.#position - 8);
  }

  /** Fills in the charge's results. Returns its usage, if the script sent that too. */
  results(charge: Charge): Usage | undefined {
    const outcome = this.#bytes[this.#position++];
    charge.refusal = REFUSALS[outcome % RESULT.spent];
    charge.spent = (outcome & RESULT.spent) !== 0;
    charge.at = this.number();
    charge.delayMs = this.number();
    charge.remaining = this.number();
    charge.resetMs = this.number();
    charge.retryAfterMs = this.number();
    charge.storeDown = false;
    return outcome & RESULT.withUsage ? this.#usage(charge.quota) : undefined;
  }

  #usage(quota: Quota): Usage {
    const usage = new Usage();
    const used = this.number();
    usage.carry = this.number();
    usage.at = this.number();
    usage.expiresAt = this.number();
    usage.blockedUntil = this.number();
    const entries = this.#bytes.readUInt16LE(this.#position);
    this.#position += 2;
    for (let entry = 0; entry < entries; entry++) {
      const chargedAt = this.number();
      quota.algorithm.add(usage, quota, this.number(), chargedAt);
    }
    usage.used = used;
    return usage;
  }
}
