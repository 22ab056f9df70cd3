import { createLimiter, type Plan } from "headgate";
import { describe, expect, it } from "vitest";
import { onEachStore } from "./stores.js";
import {
  ALGORITHMS,
  block,
  burst,
  HOUR,
  MINUTE,
  passes,
  peek,
  play,
  reset,
  ruleOf,
  SECOND,
  START,
  take,
  waits,
} from "./timeline.js";

const left = (...counts: number[]) => ({ rules: counts.map((remaining) => ({ remaining })) });

onEachStore((open) => {
  describe("several rules", () => {
    it.each(ALGORITHMS)("%s: with user 3 and site 10, A and B get 3 each", (algorithm) => {
      const rules = [
        { name: "site", ...ruleOf(algorithm, 10, "1m") },
        { name: "user", ...ruleOf(algorithm, 3, "1m") },
      ];
      return play(open, { rules }, [
        [0, burst(20, { user: "A", site: "all" }), { admitted: 3 }],
        [0, burst(3, { user: "B", site: "all" }), { admitted: 3 }],
        [0, peek({ site: "all" }), passes(4)],
      ]);
    });

    it.each(ALGORITHMS)("spends under no algorithm when %s refuses", (refuser) => {
      const rules = ALGORITHMS.map((name) => ({ name, ...ruleOf(name, 10, "1m") }));
      return play(open, { rules }, [
        [0, take(2), left(8, 8, 8, 8, 8, 8)],
        [0, take({ [refuser]: 9 }), { allowed: false, rule: refuser, ...left(8, 8, 8, 8, 8, 8) }],
        [0, take(8), { allowed: true, ...left(0, 0, 0, 0, 0, 0) }],
      ]);
    });

    const rules = [
      { name: "minute", ...ruleOf("sliding-log", 2, "1m") },
      { name: "hour", ...ruleOf("sliding-log", 4, "1h") },
    ];

    it("reports the refusal with the longest wait", () =>
      play(open, { rules }, [
        [0, take(2), { ...passes(0), rule: "minute" }],
        [0, take(), { ...waits(MINUTE), rule: "minute" }],
        [MINUTE, take(2), passes(0)],
        [MINUTE, take(), { ...waits(59 * MINUTE), rule: "hour", limit: 4 }],
        [HOUR - 1, take(), waits(1)],
        [HOUR, take(), { allowed: true }],
      ]));

    it("reports the rule with room for the fewest such calls, not the fewest units", () =>
      play(open, { rules }, [[0, take({ hour: 3 }), { rule: "hour", ...left(1, 1) }]]));

    it("resets and blocks only the rules that a key object names", () =>
      play(open, { rules }, [
        [0, take(2)],
        [0, reset({ minute: "a" })],
        [0, peek(), left(2, 2)],
        [0, block("5s", { hour: "a" })],
        [0, take(), { ...waits(5 * SECOND), rule: "hour" }],
        [0, take(1, { minute: "a" }), passes(1)],
      ]));

    it("delays by the longest queue, and not at all when refused", () => {
      const queue = { name: "queue", ...ruleOf("leaky-bucket", 10, "10s") };
      return play(open, { rules: [rules[0], queue] }, [
        [0, take(), { delayMs: 0 }],
        [0, take(), { rule: "minute", delayMs: SECOND }],
        [0, take(), { allowed: false, delayMs: 0 }],
      ]);
    });

    it("shares usage between limiters by rule name, and only by name", async () => {
      const store = open(() => START);
      const named = (name: string) => createLimiter({ name, limit: 5, window: "1m", store });
      await named("a").consume("b:c", { cost: 2 });
      expect(await named("a").consume("b:c")).toMatchObject(passes(2));
      expect(await named("a:b").consume("c")).toMatchObject(passes(4));
    });
  });

  describe("a shadow rule", () => {
    const rules = [
      { name: "live", limit: 5, window: "1m" },
      { name: "trial", shadow: true, ...ruleOf("leaky-bucket", 2, "1m") },
    ];

    it("counts and reports, but never refuses, delays or leads", () =>
      play(open, { rules }, [
        [0, take(), { ...passes(4), rule: "live", ...left(4, 1) }],
        [0, take(), { ...passes(3), delayMs: 0 }],
        [0, take(), { ...passes(2), rules: [{}, { ...waits(30 * SECOND), shadow: true }] }],
        [0, take(), passes(1)],
        [30 * SECOND, peek({ trial: "a" }), left(1)],
      ]));

    it("spends nothing on a call that an enforced rule refuses", () =>
      play(open, { rules }, [
        [0, take({ live: 6 }), waits(Infinity)],
        [0, peek(), left(5, 2)],
      ]));
  });

  describe("plans", () => {
    it("gives a listed key its own limit, window or capacity", () => {
      const overrides = { gold: 5, slow: { limit: 1, window: "1h" }, banned: 0, own: Infinity };
      const bursty = { limit: 2, capacity: 8 };
      return play(open, { limit: 2, window: "1m", overrides: { ...overrides, bursty } }, [
        [0, burst(9), { admitted: 2 }],
        [0, burst(9, "constructor"), { admitted: 2 }],
        [0, burst(9, "gold"), { admitted: 5 }],
        [0, burst(9, "bursty"), { admitted: 8 }],
        [0, burst(9, "banned"), { admitted: 0 }],
        [0, burst(9, "own"), { admitted: 9 }],
        [0, take(1, "slow"), { resetMs: HOUR }],
      ]);
    });

    it("asks an async function for the limit of a key without an override", () => {
      const limit = async (key: string) => (key === "pro" ? { limit: 6, window: "1h" } : 2);
      return play(open, { limit, window: "1m", overrides: { listed: 4 } }, [
        [0, burst(9), { admitted: 2 }],
        [0, burst(9, "listed"), { admitted: 4 }],
        [0, burst(9, "pro"), { admitted: 6 }],
        [0, take(1, "pro"), waits(10 * MINUTE)],
      ]);
    });

    function changingPlan(first: Plan) {
      let plan = first;
      const becomes = (next: Plan) => () => {
        plan = next;
      };
      return { limit: () => plan, becomes };
    }

    it.each(ALGORITHMS)("%s: 8 used of 10 leaves 0 of 5, then 12 of 20", (algorithm) => {
      const { limit, becomes } = changingPlan(10);
      return play(open, { algorithm, limit, window: "30s" }, [
        [0, take(8), passes(2)],
        [0, becomes(5)],
        [0, take(), { allowed: false, limit: 5, remaining: 0 }],
        [0, becomes(0)],
        [0, take(), waits(Infinity)],
        [0, becomes(20)],
        [0, peek(), passes(12)],
        [0, take(), passes(11)],
      ]);
    });

    it("gives a true retry time after a bucket's limit is lowered", () => {
      const { limit, becomes } = changingPlan(10);
      return play(open, { limit, window: "10s" }, [
        [0, take(8)],
        [0, becomes(2)],
        [0, take(), waits(8 * SECOND)],
        [8 * SECOND - 1, take(), waits(1)],
        [8 * SECOND, take(), passes(1)],
      ]);
    });

    it("starts afresh under a new window, and resets every window", () => {
      const { limit, becomes } = changingPlan(10);
      return play(open, { limit, window: "1m" }, [
        [0, take(8)],
        [0, becomes({ limit: 10, window: "1h" })],
        [0, take(), passes(9)],
        [0, becomes(10)],
        [0, peek(), passes(2)],
        [0, reset()],
        [0, peek(), passes(10)],
        [0, becomes({ limit: 10, window: "1h" })],
        [0, peek(), passes(10)],
      ]);
    });

    it("starts afresh under each new algorithm", async () => {
      const store = open(() => START);
      for (const algorithm of ALGORITHMS) {
        const limiter = createLimiter({ name: "api", ...ruleOf(algorithm, 10, "1m"), store });
        expect(await limiter.consume("a", { cost: 8 }), algorithm).toMatchObject(passes(2));
      }
    });
  });
});
