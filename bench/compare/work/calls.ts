import { performance } from "node:perf_hooks";
import { cpuTimeOf, type Figures, quantile } from "../figures.js";
import { expectFigure } from "./clients.js";

/** One limiter behind its own calling convention. No promise is added to any. */
export interface Subject<Answer = unknown> {
  readonly isSync?: boolean;
  decide(key: string): Answer | Promise<Answer>;
  remainingOf(answer: Answer): number;
}

export interface Traffic {
  next(): string;
  readonly remaining: number;
}

/** Reading the clock costs as much as a decision, so single calls are timed in a pass of their own. */
const TIMED_SHARE = 0.1;

/** Makes that many calls, one after another. Gives the CPU time of a call and the p99, in ns. */
export async function measureCalls(
  subject: Subject,
  traffic: Traffic,
  calls: number,
): Promise<Figures> {
  const cpu = await cpuTimeOf(() => makeCalls(subject, traffic, calls));
  const times = new Float64Array(calls * TIMED_SHARE);
  for (let i = 0; i < times.length; i++) {
    const key = traffic.next();
    const start = performance.now();
    const answer = subject.isSync ? subject.decide(key) : await subject.decide(key);
    times[i] = performance.now() - start;
    expectFigure("remaining", subject.remainingOf(answer), traffic.remaining);
  }
  return { ns: (cpu * 1000) / calls, p99: quantile(times, 0.99) * 1e6 };
}

export function makeCalls(subject: Subject, traffic: Traffic, calls: number): Promise<void> | void {
  return subject.isSync ? callSync(subject, traffic, calls) : callAsync(subject, traffic, calls);
}

function callSync(subject: Subject, traffic: Traffic, calls: number): void {
  for (let i = 0; i < calls; i++) {
    const answer = subject.decide(traffic.next());
    expectFigure("remaining", subject.remainingOf(answer), traffic.remaining);
  }
}

async function callAsync(subject: Subject, traffic: Traffic, calls: number): Promise<void> {
  for (let i = 0; i < calls; i++) {
    const answer = await subject.decide(traffic.next());
    expectFigure("remaining", subject.remainingOf(answer), traffic.remaining);
  }
}
