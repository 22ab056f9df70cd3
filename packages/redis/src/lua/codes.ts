// A series is its window times the number of codes, plus the code of its algorithm or calendar unit.
export const CODES_PER_WINDOW = 8;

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
