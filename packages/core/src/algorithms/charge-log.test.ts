import fc from "fast-check";
import { expect, it } from "vitest";
import { ChargeLog } from "./charge-log.js";

it("answers as a plain list of costs does, for charges and refunds in any order", () => {
  const changes = fc.array(fc.tuple(fc.nat(15), fc.integer({ min: -5, max: 9 })), { size: "+1" });
  const property = fc.property(changes, fc.nat(15), (list, cutoff) => {
    const log = new ChargeLog();
    const costs = new Array(16).fill(0);
    const costAfter = (time: number) => costs.slice(time + 1).reduce((sum, cost) => sum + cost, 0);
    for (const [time, amount] of list) {
      const before = costs[time];
      costs[time] = Math.max(0, before + amount);
      expect(before + log.add(time, amount)).toBe(costs[time]);
    }
    log.dropThrough(cutoff);
    for (let time = cutoff; time < 16; time++) expect(log.costAfter(time)).toBe(costAfter(time));
    for (let kept = 0; kept < costAfter(cutoff); kept++) {
      expect(log.timeLeaving(kept)).toBe(costs.findIndex((_, time) => costAfter(time) <= kept));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

it("frees old charges once they are half the log", () => {
  const log = new ChargeLog();
  for (let time = 1; time <= 10; time++) log.add(time, 1);
  log.dropThrough(6);
  expect(log.costAfter(0)).toBe(4);
});

it("stays exact when the costs that have passed through it add up past 2^53", () => {
  const log = new ChargeLog();
  const cost = 9_999_999_999_999;
  for (let time = 1; time <= 2000; time++) {
    log.dropThrough(time - 100);
    log.add(time, cost);
  }
  expect(log.costAfter(1900)).toBe(100 * cost);
});
