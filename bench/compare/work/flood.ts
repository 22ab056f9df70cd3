import { PerformanceObserver, performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { createLimiter, type Decision, memoryStore } from "headgate";
import { type Figures, quantile, type Round } from "../figures.js";
import { makeCalls, type Subject, type Traffic } from "./calls.js";
import { expectFigure, LIMIT } from "./clients.js";
import { MEMORY_SUBJECTS } from "./memory-subjects.js";

interface Settings {
  keys: number;
  calls: number;
  /** Old keys expire about as fast as new ones come, so that room is made by sweeping. */
  expires?: boolean;
  /** Each round fills an empty store instead. */
  grows?: boolean;
}

const CALLS_PER_CPU_READING = 250;

/** Fills a store, and then sends it only keys that it has never seen. */
export async function prepare(name: string, settings: Settings): Promise<Round> {
  const { keys, calls, expires, grows } = settings;
  const create = async (): Promise<Subject> =>
    expires ? expiring(keys) : MEMORY_SUBJECTS[name]({ keys });
  let sent = 0;
  const strangers = { next: () => `new:${(sent++).toString(36)}`, remaining: LIMIT - 1 };
  if (grows) return async () => timeEveryCall(await create(), strangers, keys);
  const subject = await create();
  await makeCalls(subject, strangers, keys);
  return () => timeEveryCall(subject, strangers, calls);
}

/** Each call takes a millisecond on its clock, and its one token is back after 0.9 × `keys` calls. */
function expiring(keys: number): Subject<Decision> {
  let now = Date.now();
  const store = memoryStore({ clock: () => now++ });
  const limiter = createLimiter({ limit: LIMIT, window: 0.9 * keys * LIMIT, store });
  return {
    isSync: true,
    decide: (key) => limiter.consumeSync(key),
    remainingOf: (answer) => (store.evictions === 0 ? answer.remaining : Number.NaN),
  };
}

async function timeEveryCall(subject: Subject, traffic: Traffic, calls: number): Promise<Figures> {
  const collections: number[] = [];
  const observer = new PerformanceObserver((list) => {
    collections.push(...list.getEntries().map((entry) => entry.startTime));
  });
  observer.observe({ entryTypes: ["gc"] });

  const starts = new Float64Array(calls + 1);
  const cpuTimes: number[] = [];
  for (let i = 0; i < calls; i++) {
    if (i % CALLS_PER_CPU_READING === 0) cpuTimes.push(cpuMs());
    starts[i] = performance.now();
    expectFigure("remaining", subject.remainingOf(subject.decide(traffic.next())), LIMIT - 1);
  }
  starts[calls] = performance.now();
  cpuTimes.push(cpuMs());
  await sleep(10);
  observer.disconnect();

  const times = starts.subarray(1).map((end, i) => end - starts[i]);
  let longest = 0;
  let longestOwn = 0;
  times.forEach((time, i) => {
    longest = Math.max(longest, time);
    // For the rest of the wall time, the machine was running something else.
    const reading = Math.floor(i / CALLS_PER_CPU_READING);
    const own = Math.min(time, cpuTimes[reading + 1] - cpuTimes[reading]);
    if (own <= longestOwn) return;
    if (!collections.some((at) => at >= starts[i] && at < starts[i + 1])) longestOwn = own;
  });
  const ns = ((cpuTimes[cpuTimes.length - 1] - cpuTimes[0]) * 1e6) / calls;
  return { ns, p99: quantile(times, 0.99) * 1e6, longest, longestOwn };
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
