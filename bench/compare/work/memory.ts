import type { Round } from "../figures.js";
import { makeCalls, measureCalls } from "./calls.js";
import { Clients } from "./clients.js";
import { MEMORY_SUBJECTS, type MemorySettings } from "./memory-subjects.js";

export async function prepare(
  name: string,
  settings: MemorySettings & { calls: number; inOrder?: boolean },
): Promise<Round> {
  const subject = await MEMORY_SUBJECTS[name](settings);
  const clients = new Clients(settings.keys, settings.inOrder);
  await makeCalls(subject, clients, settings.keys);
  return () => measureCalls(subject, clients, settings.calls);
}
