export type CalendarUnit = "month" | "year";

/** The start of the UTC month or year after the one that holds `time`. */
export function calendarEnd(unit: CalendarUnit, time: number): number {
  const date = new Date(time);
  const year = date.getUTCFullYear();
  return unit === "month" ? Date.UTC(year, date.getUTCMonth() + 1) : Date.UTC(year + 1, 0);
}
