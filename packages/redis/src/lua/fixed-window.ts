import type { LuaAlgorithm } from "./algorithm.js";

export const fixedWindow: LuaAlgorithm = {
  when: "code == 2 or code >= 6",

  advance: "",

  used: "counted = used",

  timeUntilEmpty: `lifetime = ${windowEnd("at")} - at`,

  isOpen: `isOpen = at < ${windowEnd("chargedAt")}`,

  add: /* lua */ `
    used = used + amount
    if used < 0 then used = 0 end`,
};

export function windowEnd(time: string): string {
  return /* lua */ `(code < 6 and ${time} - ${time} % window + window
    or calendarEnd(code == 6 and "month" or "year", ${time}))`;
}
