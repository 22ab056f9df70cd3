import { setTimeout as sleep } from "node:timers/promises";

const LONGEST_WAIT = 30_000;

/** Waits for a condition. Unlike vitest's helpers, it also serves benchmarks and child processes. */
export async function until(isMet: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + LONGEST_WAIT;
  while (!(await isMet())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${isMet}`);
    await sleep(20);
  }
}
