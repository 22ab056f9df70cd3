import type { Round } from "../figures.js";
import { makeCalls, measureCalls } from "./calls.js";
import { Clients, type Visits } from "./clients.js";
import { MEMORY_SUBJECTS, type MemorySettings } from "./memory-subjects.js";

export async function prepare(
  name: string,
  settings: MemorySettings & { calls: number; visits?: Visits },
): Promise<Round> {
  const subject = await MEMORY_SUBJECTS[name](settings);
  const clients = new Clients(settings.keys, settings.visits);
  await makeCalls(subject, clients, settings.keys);
  return () => measureCalls(subject, clients, settings.calls);
}
