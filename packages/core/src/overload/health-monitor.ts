import { createHistogram, type RecordableHistogram } from "node:perf_hooks";
import { HEALTHY, type Health } from "./curve.js";
import type { RequestWatcher } from "./request-watcher.js";

const SLICE_MS = 1000;
const SLICES = 10;
const SLOWEST_MS = 3_600_000;

/** Latency and errors count once there are this many requests, and this many that show them. */
const FEWEST_REQUESTS = 20;
const FEWEST_WITNESSES = 3;

interface Slice {
  readonly latencies: RecordableHistogram;
  errors: number;
  startedAt: number;
  cpuAtStart: number;
}

/** The health of the last ten seconds, in fixed memory. Requests drive it: it has no timer. */
export class HealthMonitor implements RequestWatcher {
  readonly #slices: Slice[] = Array.from({ length: SLICES }, newSlice);
  readonly #merged = newHistogram();
  #inFlight = 0;
  #health: Health = HEALTHY;

  /** The same object until the next second's figures are in. */
  health(): Health {
    this.#currentSlice();
    return this.#health;
  }

  started(): void {
    this.#inFlight++;
  }

  finished(latency: number, status: number | undefined): void {
    const slice = this.#currentSlice();
    this.#inFlight--;
    slice.latencies.record(Math.min(Math.max(1, Math.round(latency)), SLOWEST_MS));
    if (status !== undefined && status >= 500) slice.errors++;
  }

  dismissed(): void {
    this.#inFlight--;
  }

  #currentSlice(): Slice {
    const now = performance.now();
    if (now - this.#slices[0].startedAt < SLICE_MS) return this.#slices[0];
    const cpu = cpuTime();
    this.#health = this.#measure(now, cpu);
    const reused = this.#slices.pop() as Slice;
    reused.latencies.reset();
    this.#slices.unshift(Object.assign(reused, { errors: 0, startedAt: now, cpuAtStart: cpu }));
    return reused;
  }

  #measure(now: number, cpu: number): Health {
    const recent = this.#slices.filter((slice) => now - slice.startedAt <= (SLICES + 1) * SLICE_MS);
    const merged = this.#merged;
    merged.reset();
    for (const slice of recent) merged.add(slice.latencies);
    const errors = recent.reduce((sum, slice) => sum + slice.errors, 0);
    const { count } = merged;
    const isEvidence = count >= FEWEST_REQUESTS;
    const witnessed = (100 * (count - FEWEST_WITNESSES + 1)) / count;
    const oldest = recent.at(-1) ?? this.#slices[0];
    return {
      latencyP99: isEvidence ? merged.percentile(Math.min(99, witnessed)) : 0,
      errorRate: isEvidence && errors >= FEWEST_WITNESSES ? errors / count : 0,
      queueDepth: this.#inFlight,
      // Over the full span even at first, so that a busy start-up is not taken for overload.
      cpuUtilization: Math.min(
        1,
        (cpu - oldest.cpuAtStart) / Math.max(now - oldest.startedAt, SLICES * SLICE_MS),
      ),
    };
  }
}

function newSlice(): Slice {
  return {
    latencies: newHistogram(),
    errors: 0,
    startedAt: performance.now(),
    cpuAtStart: cpuTime(),
  };
}

function newHistogram(): RecordableHistogram {
  return createHistogram({ highest: SLOWEST_MS, figures: 2 });
}

function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
