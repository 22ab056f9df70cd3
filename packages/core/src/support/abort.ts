// Node warns of a leak at the eleventh listener, and one signal often cancels a whole batch.
const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls back when a signal that is still open aborts. Returns the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal === undefined) return () => {};
  const callbacks = callbacksBySignal.get(signal) ?? new Set();
  if (callbacks.size === 0) {
    callbacksBySignal.set(signal, callbacks);
    signal.addEventListener("abort", tellAll);
  }
  callbacks.add(callback);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) {
      signal.removeEventListener("abort", tellAll);
    }
  };
}

function tellAll(this: AbortSignal): void {
  for (const callback of callbacksBySignal.get(this) ?? []) callback();
}
