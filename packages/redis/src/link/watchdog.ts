const LONGEST_TICK = 20;

/** Times many waits with one timer. Time for which the event loop was stalled does not count. */
export class Watchdog<T> {
  readonly #timeout: number;
  readonly #interval: number;
  readonly #onTimeout: (item: T) => void;
  readonly #startedAt = new Map<T, number>();
  #timer: NodeJS.Timeout | undefined;
  #lastTick = 0;

  constructor(timeout: number, onTimeout: (item: T) => void) {
    this.#timeout = timeout;
    this.#interval = Math.min(LONGEST_TICK, Math.ceil(timeout / 5));
    this.#onTimeout = onTimeout;
  }

  get watched(): T[] {
    return [...this.#startedAt.keys()];
  }

  watch(item: T): void {
    const now = performance.now();
    this.#startedAt.set(item, now);
    if (this.#timer !== undefined) return;
    this.#lastTick = now;
    this.#timer = setInterval(() => this.#tick(), this.#interval);
  }

  release(item: T): void {
    this.#startedAt.delete(item);
  }

  #tick(): void {
    const now = performance.now();
    const stall = Math.max(0, now - this.#lastTick - 2 * this.#interval);
    this.#lastTick = now;
    for (const [item, startedAt] of this.#startedAt) {
      if (stall > 0) this.#startedAt.set(item, Math.min(now, startedAt + stall));
      if (now - startedAt - stall < this.#timeout) continue;
      this.release(item);
      this.#onTimeout(item);
    }
    if (this.#startedAt.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
