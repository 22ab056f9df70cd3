export const CAPACITY = 200;
export const OFFERED: number = 3 * CAPACITY;
export const TARGET_MS = 100;
export const STAGE_SECONDS = 15;
export const SECONDS: number = 3 * STAGE_SECONDS;

/** Full, then halved, then full again. */
export function capacityAt(second: number): number {
  return Math.floor(second / STAGE_SECONDS) === 1 ? CAPACITY / 2 : CAPACITY;
}

export const SUBJECTS = {
  "no limiter": undefined,
  "fixed limit": { key: "global", limit: CAPACITY, window: "1s", capacity: 10 },
  targetLatency: {
    key: "global",
    limit: 4 * CAPACITY,
    window: "1s",
    adaptive: { targetLatency: TARGET_MS },
  },
} as const;

export type Subject = keyof typeof SUBJECTS;
