import type { Rounds } from "../figures.js";
import { Series } from "../results.js";
import { CONTESTS, FRAMEWORKS } from "../rows.js";
import { figure, table, times } from "./format.js";
import { addedCpu, leadOnRedis, type Results } from "./readings.js";

type Line = [work: string, target: string, measured: string, isMet: boolean | undefined];

const MOST_BYTES = 80;
const LONGEST_PAUSE_MS = 5;

export function targetTable(results: Results): string {
  const lines = [...inMemory(results), ...onRedis(results), ...overHttp(results)];
  return table(
    ["Work", "Target", "Measured", "Met"],
    lines.map(([work, target, measured, isMet]) => [work, target, measured, verdictOf(isMet)]),
  );
}

function verdictOf(isMet: boolean | undefined): string {
  if (isMet === undefined) return "too close to call";
  return isMet ? "yes" : "**no**";
}

/** A speed target counts as met only if it is met in both orders of the keys. */
function inMemory({ memory, bytes, flood }: Results): Line[] {
  const against = (call: string, peer: string, target: number): Line => {
    const [scattered, inOrder] = [CONTESTS.scattered, CONTESTS.inOrder].map((name) =>
      Series.of(memory[name][peer], "ns").over(Series.of(memory[name][`Headgate ${call}`], "ns")),
    );
    return [
      `Memory, \`${call}\``,
      `${target}× ${peer === "floor" ? "the floor" : peer}`,
      `${times(scattered)} scattered, ${times(inOrder)} in order`,
      Math.min(scattered.median, inOrder.median) >= target,
    ];
  };
  const size = worst(bytes.million, /^Headgate/, "bytes");
  const pause = worst(flood.newKeys, /^Headgate, (evicting|sweeping)/, "longestOwn");
  return [
    against("consume", "rate-limiter-flexible", 2.5),
    against("consume", "express-rate-limit", 1.3),
    against("consumeSync", "floor", 0.7),
    against("consumeSync", "@fastify/rate-limit", 1),
    ["Bytes a key", `at most ${MOST_BYTES}`, figure(size), size <= MOST_BYTES],
    pauseLine("A sweep or an eviction", pause),
  ];
}

function onRedis({ redis, local }: Results): Line[] {
  const contests = { ...redis, ...local };
  const targets = {
    [CONTESTS.oneRule]: 2.5,
    [CONTESTS.fiveRules]: 3,
    [CONTESTS.oneInFlight]: 0.85,
    [CONTESTS.refused]: 20,
    [CONTESTS.busy]: 20,
  };
  const speeds = Object.entries(targets).map(([name, target]): Line => {
    const lead = leadOnRedis(contests[name]);
    const work = `Redis, ${name[0].toLowerCase()}${name.slice(1)}`;
    return [work, `${target}× the fastest peer`, times(lead), lead.median >= target];
  });
  const calls = Object.values(contests).map((rounds) => worst(rounds, /^Headgate/, "longest"));
  return [...speeds, pauseLine("A script call", Math.max(...calls))];
}

function overHttp(results: Results): Line[] {
  return Object.entries(FRAMEWORKS).flatMap(([name, { title, peer }]) =>
    Object.entries(results[name]).map(([outcome, rounds]): Line => {
      const [ours, theirs] = ["Headgate", "peer"].map((guard) => addedCpu(rounds, guard).median);
      const measured = `${ours.toFixed(1)} µs against ${theirs.toFixed(1)}`;
      const gap = addedCpu(rounds, "Headgate").less(addedCpu(rounds, "peer"));
      const isMet = gap.differsFrom(0) ? gap.median < 0 : undefined;
      return [`${title}, ${outcome}`, `less added CPU than ${peer}`, measured, isMet];
    }),
  );
}

function pauseLine(work: string, longest: number): Line {
  const measured = `${figure(longest)} ms at worst`;
  return [work, `at most ${LONGEST_PAUSE_MS} ms`, measured, longest <= LONGEST_PAUSE_MS];
}

function worst(rounds: Rounds, labels: RegExp, name: string): number {
  const chosen = Object.entries(rounds).filter(([label]) => labels.test(label));
  return Math.max(...chosen.map(([, own]) => Series.of(own, name).highest));
}
