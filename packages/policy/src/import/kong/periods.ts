/** Kong's periods, as windows. Both count from the start of a UTC second, day or month. */
export const WINDOWS = {
  second: "1s",
  minute: "1m",
  hour: "1h",
  day: "1d",
  month: "month",
  year: "year",
} as const;

export type Period = keyof typeof WINDOWS;
export const PERIODS = Object.keys(WINDOWS) as Period[];
