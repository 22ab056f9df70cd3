/** What one round measured, such as `{ ns: 140, p99: 310 }`. */
export type Figures = Record<string, number>;

/** Does a fixed amount of work, and throws if any decision was wrong. */
export type Round = () => Promise<Figures>;

/** Every round of one case, by subject. */
export type Rounds = Record<string, Figures[]>;

export function quantile(values: ArrayLike<number>, share: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.round(share * (sorted.length - 1))];
}

/** Microseconds of CPU that the work took, in all threads: the garbage collector's count too. */
export async function cpuTimeOf(work: () => unknown): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}
