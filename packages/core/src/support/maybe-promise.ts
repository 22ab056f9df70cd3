// With the memory store and no async option a request never touches a promise. These let one piece
// of code serve both cases.

export type MaybePromise<T> = T | PromiseLike<T>;

export function isPromise<T>(value: MaybePromise<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === "function";
}

/** Calls `next` with the value: at once, unless it is a promise. */
export function andThen<T, R>(
  value: MaybePromise<T>,
  next: (value: T) => MaybePromise<R>,
): MaybePromise<R> {
  return isPromise(value) ? Promise.resolve(value).then(next) : next(value);
}

/** Maps one item at a time, so that a failure leaves no other promise to reject unheard. */
export function mapInTurn<T, R>(
  items: readonly T[],
  map: (item: T) => MaybePromise<R>,
  results: R[] = [],
): MaybePromise<R[]> {
  while (results.length < items.length) {
    const result = map(items[results.length]);
    if (isPromise(result)) {
      return andThen(result, (value) => mapInTurn(items, map, [...results, value]));
    }
    results.push(result);
  }
  return results;
}

/** Runs work that nobody waits for. Whether it throws or rejects, `onError` hears of it. */
export function inBackground(work: () => unknown, onError: (error: unknown) => void): void {
  try {
    const result = work();
    if (isPromise(result)) result.then(undefined, onError);
  } catch (error) {
    onError(error);
  }
}
