import type { Round } from "../figures.js";
import { makeCalls } from "./calls.js";
import { Clients } from "./clients.js";
import { MEMORY_SUBJECTS, type MemorySettings } from "./memory-subjects.js";

/** The keys exist before the count starts, so their text is left out unless a subject copies it. */
export async function prepare(name: string, settings: MemorySettings): Promise<Round> {
  const clients = new Clients(settings.keys);
  const subject = await MEMORY_SUBJECTS[name](settings);
  const before = bytesInUse();
  await makeCalls(subject, clients, settings.keys);
  return async () => {
    const bytes = (bytesInUse() - before) / settings.keys;
    // Shows, by a sample, that the keys are still held.
    await makeCalls(subject, clients, 10_000);
    return { bytes };
  };
}

function bytesInUse(): number {
  // The second collection waits for the first one's buffers to be freed.
  globalThis.gc?.();
  globalThis.gc?.();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
