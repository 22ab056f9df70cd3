import type { RequestWatcher } from "./request-watcher.js";

const LOWEST_MULTIPLIER = 0.01;
const SHORTEST_ROUND_MS = 200;
/** A round is drawn out, up to this many times, until it has seen enough requests. */
const LONGEST_ROUND = 4;
const FEWEST_REQUESTS = 20;
/** Aims under the target, since half of all requests are slower than the mean. */
const AIM = 0.8;
/** While a queue drains, this share of the capacity is still admitted. */
const SLOWEST_DRAIN = 0.5;
const DEEPEST_CUT = 0.25;
const STEEPEST_RISE = 1.25;

/**
 * Finds the multiplier at which a service is busy but its queue is short. A saturated service
 * shows its capacity in the rate at which it finishes requests. So each round admits that rate,
 * plus or minus what would bring the queue to the target latency within two rounds.
 */
export class LatencyController implements RequestWatcher {
  readonly #target: number;
  readonly #roundMs: number;
  #multiplier = 1;
  #inFlight = 0;
  #loopLag = 0;
  /** Rounds in a row with no sign of a queue. Each makes the next rise bolder. */
  #calmRounds = 0;

  #roundStart = performance.now();
  #admitted = 0;
  #finished = 0;
  #latencySum = 0;

  constructor(target: number) {
    this.#target = target;
    this.#roundMs = Math.max(SHORTEST_ROUND_MS, 2 * target);
  }

  multiplier(): number {
    const now = performance.now();
    const elapsed = now - this.#roundStart;
    const rounds = this.#admitted + this.#finished < 2 * FEWEST_REQUESTS ? LONGEST_ROUND : 1;
    if (elapsed >= rounds * this.#roundMs) {
      const next = this.#multiplier * this.#change(elapsed);
      this.#multiplier = Math.min(1, Math.max(LOWEST_MULTIPLIER, next));
      this.#startRound(now);
    }
    return this.#multiplier;
  }

  started(): void {
    this.#inFlight++;
    this.#admitted++;
  }

  finished(latency: number): void {
    this.#inFlight--;
    this.#finished++;
    this.#latencySum += latency;
  }

  dismissed(): void {
    this.#inFlight--;
    this.#admitted = Math.max(0, this.#admitted - 1);
  }

  #change(elapsed: number): number {
    const latency = this.#latency(elapsed);
    const isSparse = this.#admitted + this.#finished < FEWEST_REQUESTS;
    if (isSparse && this.#inFlight < FEWEST_REQUESTS) {
      // Too little to cut by, and with so little traffic nothing is lost by trying more.
      return latency > this.#target && this.#finished > 0
        ? 1
        : STEEPEST_RISE ** (elapsed / this.#roundMs / 2);
    }
    if (this.#multiplier === 1 && latency <= this.#target) return 1;

    const isCalm = latency < this.#target / 2;
    this.#calmRounds = isCalm ? this.#calmRounds + 1 : 0;
    const slack = (AIM * this.#target - latency) * Math.max(1, this.#calmRounds);
    const wanted =
      this.#finished * Math.max(SLOWEST_DRAIN, 1 + slack / (2 * Math.max(elapsed, this.#roundMs)));
    const change = wanted / Math.max(1, this.#admitted);
    const lowest = isCalm ? 1 : DEEPEST_CUT;
    return Math.min(STEEPEST_RISE, Math.max(lowest, change));
  }

  #latency(elapsed: number): number {
    if (this.#finished === 0) return this.#inFlight === 0 ? 0 : Infinity;
    // The mean lags behind a draining queue, and Little's law is misled by long downloads.
    const mean = this.#latencySum / this.#finished;
    const byLittlesLaw = (this.#inFlight * elapsed) / this.#finished;
    return Math.min(mean, byLittlesLaw) + this.#loopLag;
  }

  #startRound(now: number): void {
    this.#roundStart = now;
    this.#admitted = 0;
    this.#finished = 0;
    this.#latencySum = 0;
    // Where the CPU is the bottleneck, requests queue unseen, before the event loop reads them.
    setTimeout(() => {
      this.#loopLag = performance.now() - now;
    }).unref();
  }
}
