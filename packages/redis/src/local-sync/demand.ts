/** A key is busy from this many calls in a period. */
const BUSY_CALLS = 8;
/** A burst may end at any moment, so it is expected to grow only by this share. */
const GROWTH = 0.1;

/** How much this process is asked for under one key, admitted or not. */
export class Demand {
  readonly #period: number;
  #periodEnd = -Infinity;
  #current = 0;
  #previous = 0;

  constructor(period: number) {
    this.#period = period;
  }

  add(cost: number, now: number): void {
    if (now >= this.#periodEnd) {
      this.#previous = now < this.#periodEnd + this.#period ? this.#current : 0;
      this.#current = 0;
      this.#periodEnd = now + this.#period;
    }
    this.#current += cost;
  }

  /** The units likely to be wanted in the next period, or 0 if too few calls of this cost come. */
  forecast(cost: number): number {
    if (Math.max(this.#previous, this.#current) < BUSY_CALLS * cost) return 0;
    return Math.max(this.#previous, Math.floor(this.#current * GROWTH));
  }

  hasEnded(now: number): boolean {
    return now >= this.#periodEnd + this.#period;
  }
}
