import type { LuaAlgorithm } from "./algorithm.js";
import { CODE, isCalendar } from "./codes.js";

export const fixedWindow: LuaAlgorithm = {
  when: `code == ${CODE.fixedWindow} or ${isCalendar}`,

  advance: "",

  used: "counted = used",

  timeUntilEmpty: `lifetime = ${windowEnd("at")} - at`,

  isOpen: `isOpen = at < ${windowEnd("chargedAt")}`,

  add: /* lua */ `
    used = used + amount
    if used < 0 then used = 0 end`,
};

export function windowEnd(time: string): string {
  return /* lua */ `(${isCalendar} and calendarEnd(code == ${CODE.month} and "month" or "year", ${time})
    or ${time} - ${time} % window + window)`;
}
