import fc from "fast-check";
import { createHttpLimiter } from "headgate";
import { FakeExchange } from "./fake-exchange.js";

export interface Scenario {
  rule: object;
  seconds: number;
  /** Requests a second, arriving at random. */
  offered(second: number): number;
  /** How many requests the service works on at once. The rest queue. */
  workers(second: number): number;
  /** A request takes half to one and a half times this. */
  serviceMs: number;
  targetMs: number;
  clients?: number;
  seed?: number;
}

/** Runs a queueing service behind the real limiter. `tick` moves the fake clock on by 1 ms. */
export function simulate(scenario: Scenario, tick: () => void) {
  const { rule, seconds, offered, workers, serviceMs, targetMs, clients = 1, seed = 1 } = scenario;
  const random = seededRandom(seed);
  const limiter = createHttpLimiter({ ...rule, adaptive: { targetLatency: targetMs } });
  const rows = Array.from({ length: seconds }, () => ({ timely: 0, refused: 0, limit: 0 }));
  const queue = [];
  let working = [];
  let nextArrival = 0;

  for (let now = 0; now < seconds * 1000; now++, tick()) {
    const second = Math.floor(now / 1000);
    for (const job of working.filter((each) => each.doneAt <= now)) {
      job.exchange.end();
      if (now - job.arrivedAt <= 2 * targetMs) rows[second].timely++;
    }
    working = working.filter((each) => each.doneAt > now);
    while (nextArrival <= now) {
      nextArrival += (-1000 * Math.log(1 - random())) / offered(second);
      const exchange = new FakeExchange(`192.0.2.${Math.floor(random() * clients)}`);
      if (limiter.check(exchange).action === "pass") queue.push({ exchange, arrivedAt: now });
      else {
        exchange.end(429);
        rows[second].refused++;
      }
      rows[second].limit = Number(exchange.responseHeader("x-ratelimit-limit"));
    }
    while (working.length < workers(second) && queue.length > 0) {
      working.push({ ...queue.shift(), doneAt: now + Math.round(serviceMs * (0.5 + random())) });
    }
  }
  return rows;
}

function seededRandom(seed: number) {
  const shares = fc.noBias(fc.integer({ min: 0, max: 2 ** 30 - 1 }));
  const drawn = fc.sample(shares, { seed, numRuns: 20_011 });
  let next = 0;
  return () => drawn[next++ % drawn.length] / 2 ** 30;
}
