import fc from "fast-check";
import type { Charge, Store } from "headgate";
import { expect, it } from "vitest";
import { chargeOf } from "../store/charges.js";
import { openMemory, useRedis } from "../store/stores.js";
import { ALGORITHMS } from "../store/timeline.js";

const openRedis = useRedis();

const rule = fc.record({
  algorithm: fc.constantFrom(...ALGORITHMS),
  limit: fc.integer({ min: 1, max: 150 }),
  window: fc.constantFrom("50ms", "1s"),
  blockFor: fc.constantFrom(undefined, undefined, "3ms"),
  shadow: fc.constantFrom(false, false, true),
});

const step = fc.record({
  operation: fc.oneof(
    { weight: 30, arbitrary: fc.constant("consume") },
    { weight: 4, arbitrary: fc.constantFrom("peek", "refund") },
    fc.constantFrom("reset", "block"),
  ),
  keys: fc.array(fc.constantFrom("a", "a", "b"), { minLength: 4, maxLength: 4 }),
  cost: fc.nat(3),
});

type Rule = typeof rule extends fc.Arbitrary<infer T> ? T : never;
type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;

/** Gives a function that starts all of a turn's steps at once, and returns their results. */
function driver(store: Store, rules: readonly Rule[]) {
  const spent: Charge[] = [];
  return async (steps: readonly Step[]) => {
    const asked: Charge[] = [];
    const start = ({ operation, keys, cost }: Step) => {
      if (operation === "reset") return store.reset("0", keys[0]);
      if (operation === "block") return store.block("0", keys[0], 1 + cost);
      if (operation === "refund") {
        return store.correct(spent.splice(-2).map((charge) => ({ charge, amount: -charge.cost })));
      }
      const charges = rules.map((each, index) => {
        const charge = chargeOf({ ...each, name: `${index}` }, keys[index], cost);
        const { name, blockFor, shadow } = charge.rule;
        // Provisional, so that every request goes to Redis.
        return { ...charge, rule: { name, blockFor, shadow, provisional: true } };
      });
      asked.push(...charges);
      return store[operation as "consume" | "peek"](charges);
    };
    await Promise.all(steps.map(start));
    spent.push(...asked.filter((charge) => charge.spent && charge.cost > 0));
    return asked.map(({ rule, quota, at, ...results }) => results);
  };
}

it("decides a call that mixes algorithms, refusals and orders as memory decides them in turn", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(rule, { minLength: 1, maxLength: 4 }),
      fc.array(fc.array(step, { maxLength: 6 }), { minLength: 80, maxLength: 80 }),
      async (rules, turns) => {
        let now = 1e12;
        const [memory, redis] = [openMemory, openRedis].map((open) =>
          driver(
            open(() => now),
            rules,
          ),
        );
        for (const steps of turns) {
          now++;
          expect(await redis(steps)).toEqual(await memory(steps));
        }
      },
    ),
    { seed: 1, numRuns: 60 },
  ));
