import type { LuaAlgorithm } from "./algorithm.js";
import { divide } from "./arithmetic.js";

/** Serves the leaky bucket too, which differs only in what it reports. */
export const tokenBucket: LuaAlgorithm = {
  when: "code <= 1",

  advance: /* lua */ `
    ${divide(["refilled", "rest"], "now - at", "limit", "carry", "window")}
    if refilled >= used then used, carry = 0, 0 else used, carry = used - refilled, rest end`,

  used: "counted = used",

  timeUntilEmpty: /* lua */ `
    if limit == 0 then lifetime = math.huge
    else
      local roundUp = limit - 1
      ${divide(["toRefill", "_"], "used", "window", "roundUp - carry", "limit")}
      lifetime = toRefill
    end`,

  isOpen: "isOpen = at - chargedAt < window",

  add: /* lua */ `
    used = used + amount
    if used <= 0 then used, carry = 0, 0 end`,
};
