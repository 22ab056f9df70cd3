import type { Pattern } from "./pattern.js";

/** Finds the patterns that fit a path, in a time that does not grow with their number. */
export class PatternTree<T> {
  readonly #literals = new Map<string, PatternTree<T>>();
  #parameter: PatternTree<T> | undefined;
  readonly #ending: T[] = [];
  readonly #prefixed: T[] = [];

  add(segments: Pattern["segments"], isPrefix: boolean, value: T): void {
    if (segments.length === 0) (isPrefix ? this.#prefixed : this.#ending).push(value);
    else this.#child(segments[0]).add(segments.slice(1), isPrefix, value);
  }

  /** Adds the values that fit to `found`. `fold` is applied only to the segments reached. */
  collect(
    segments: readonly string[],
    fold: (segment: string) => string,
    found: T[],
    depth = 0,
  ): void {
    for (const value of this.#prefixed) found.push(value);
    if (depth === segments.length) {
      for (const value of this.#ending) found.push(value);
      return;
    }
    if (this.#literals.size > 0) {
      this.#literals.get(fold(segments[depth]))?.collect(segments, fold, found, depth + 1);
    }
    this.#parameter?.collect(segments, fold, found, depth + 1);
  }

  #child(segment: string | undefined): PatternTree<T> {
    if (segment === undefined) {
      this.#parameter ??= new PatternTree();
      return this.#parameter;
    }
    const child = this.#literals.get(segment) ?? new PatternTree();
    this.#literals.set(segment, child);
    return child;
  }
}
