const SLICES = 20;

/** Counts calls and failures over a window that slides a twentieth of its length at a time. */
export class RecentCalls {
  readonly #sliceLength: number;
  #slices: { index: number; calls: number; failures: number }[] = [];

  constructor(window: number) {
    this.#sliceLength = window / SLICES;
  }

  get calls(): number {
    return this.#slices.reduce((sum, slice) => sum + slice.calls, 0);
  }

  get failures(): number {
    return this.#slices.reduce((sum, slice) => sum + slice.failures, 0);
  }

  add(failed: boolean, now: number): void {
    const index = Math.floor(now / this.#sliceLength);
    if (this.#slices[0]?.index !== index) {
      const inView = this.#slices.filter((slice) => slice.index > index - SLICES);
      this.#slices = [{ index, calls: 0, failures: 0 }, ...inView];
    }
    this.#slices[0].calls++;
    if (failed) this.#slices[0].failures++;
  }

  clear(): void {
    this.#slices = [];
  }
}
