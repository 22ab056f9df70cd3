/** What is left of a series after dividing it by core's `CODES_PER_WINDOW`. */
export const CODE = {
  tokenBucket: 0,
  leakyBucket: 1,
  fixedWindow: 2,
  slidingLog: 3,
  slidingCounter: 4,
  concurrency: 5,
  month: 6,
  year: 7,
} as const;

export const isCalendar: string = `(code == ${CODE.month} or code == ${CODE.year})`;

export function isLog(code: string): string {
  return `(${code} == ${CODE.slidingLog} or ${code} == ${CODE.concurrency})`;
}
