/** How far past the last refusal's count requests still go one at a time. */
const CAREFUL_STRETCH = 10;

/** Finds the pace of a server that gives no figures, from how many requests pass between pauses. */
export class Trial {
  #passed = 0;
  #passedLastTime = 0;

  /** A pause is over. */
  restart(): void {
    this.#passedLastTime = this.#passed;
    this.#passed = 0;
  }

  countPass(): void {
    this.#passed++;
  }

  /**
   * The room there is once request number `answered` has passed, both counted from the pause. The
   * pace doubles, but drops to one at a time around where the last refusal came.
   */
  widen(room: number, answered: number): number {
    const isPast = this.#passed > this.#passedLastTime + CAREFUL_STRETCH;
    if (isPast) return Math.max(room, answered) + 2;
    return Math.max(room, answered + 1, Math.min(room + 2, this.#passedLastTime));
  }
}
