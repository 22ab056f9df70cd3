import type { LuaAlgorithm } from "./algorithm.js";
import { divide } from "./arithmetic.js";
import { CODE } from "./codes.js";
import { fixedWindow, windowEnd } from "./fixed-window.js";

export const slidingCounter: LuaAlgorithm = {
  ...fixedWindow,
  when: `code == ${CODE.slidingCounter}`,

  advance: `if now >= ${windowEnd("at")} then carry, used = used, 0 end`,

  used: /* lua */ `
    local inView = ${windowEnd("at")} - at
    local roundUp = window - 1
    ${divide(["ofPrevious", "_"], "carry", "inView", "roundUp", "window")}
    counted = used + ofPrevious`,

  timeUntilEmpty: /* lua */ `
    local toEnd = ${windowEnd("at")} - at
    lifetime = used == 0 and toEnd or toEnd + window`,
};
