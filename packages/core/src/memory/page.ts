import type { ChargeLog } from "../algorithms/charge-log.js";
import type { Usage } from "../algorithms/usage.js";

export const PAGE_BITS = 10;
export const PAGE_SIZE: number = 1 << PAGE_BITS;
export const ROW_MASK: number = PAGE_SIZE - 1;

const USED = 0;
const CARRY = 1;
const AT = 2;
const EXPIRES_AT = 3;
const NUMBERS_PER_ROW = 4;
const OLDEST_NARROW_AGE = 2 ** 32 - 1;

/**
 * The usage of `PAGE_SIZE` keys, in columns. An object for each key would take three times the
 * memory, and the garbage collector would have to walk every one.
 */
export class Page {
  readonly keys: (string | undefined)[] = new Array(PAGE_SIZE).fill(undefined);
  readonly tableIds = new Uint16Array(PAGE_SIZE);
  /** A Buffer, because its `indexOf` is native. */
  readonly ranks: Buffer = Buffer.alloc(PAGE_SIZE);
  /** No row expires sooner. It may be too early, until the next sweep. */
  earliestExpiry = Infinity;

  private readonly numbers = new Float64Array(PAGE_SIZE * NUMBERS_PER_ROW);
  /** `at - since`. Widened for the rare page with a key in constant use for over 49 days. */
  private ages: Uint32Array | Float64Array = new Uint32Array(PAGE_SIZE);
  private logs: (ChargeLog | undefined)[] | undefined;

  read(row: number, usage: Usage): void {
    const numbers = this.numbers;
    const start = row * NUMBERS_PER_ROW;
    usage.used = numbers[start + USED];
    usage.carry = numbers[start + CARRY];
    usage.at = numbers[start + AT];
    usage.expiresAt = numbers[start + EXPIRES_AT];
    usage.since = usage.at - this.ages[row];
    usage.log = this.logs?.[row];
  }

  write(row: number, usage: Usage): void {
    const numbers = this.numbers;
    const start = row * NUMBERS_PER_ROW;
    numbers[start + USED] = usage.used;
    numbers[start + CARRY] = usage.carry;
    numbers[start + AT] = usage.at;
    numbers[start + EXPIRES_AT] = usage.expiresAt;
    const age = usage.at - usage.since;
    if (age > OLDEST_NARROW_AGE && this.ages instanceof Uint32Array) {
      this.ages = Float64Array.from(this.ages);
    }
    this.ages[row] = age;
    if (usage.expiresAt < this.earliestExpiry) this.earliestExpiry = usage.expiresAt;
    if (usage.log === undefined) return;
    this.logs ??= new Array(PAGE_SIZE).fill(undefined);
    this.logs[row] = usage.log;
  }

  expiryOf(row: number): number {
    return this.numbers[row * NUMBERS_PER_ROW + EXPIRES_AT];
  }

  clear(row: number): void {
    this.keys[row] = undefined;
    if (this.logs !== undefined) this.logs[row] = undefined;
  }
}
