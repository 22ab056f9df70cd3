import type { LuaAlgorithm } from "./algorithm.js";
import { divide } from "./arithmetic.js";
import { CODE } from "./codes.js";

/** Serves the leaky bucket too, which differs only in what it reports. */
export const tokenBucket: LuaAlgorithm = {
  when: `code == ${CODE.tokenBucket} or code == ${CODE.leakyBucket}`,

  advance: /* lua */ `
    local elapsed = now - at
    local carried = carry + elapsed * limit
    if carried < window and used > 0 then carry = carried
    else
      ${divide(["refilled", "rest"], "elapsed", "limit", "carry", "window")}
      if refilled >= used then used, carry = 0, 0 else used, carry = used - refilled, rest end
    end`,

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
