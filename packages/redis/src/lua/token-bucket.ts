/** Serves the leaky bucket too, which differs only in what it reports. */
export const tokenBucket: string = /* lua */ `
local function tokenBucket()
  return {
    advance = function(usage, quota, now)
      local refilled, carry = quotient(now - usage.at, quota.limit, usage.carry, quota.window)
      if refilled >= usage.used then usage.used, usage.carry = 0, 0
      else usage.used, usage.carry = usage.used - refilled, carry end
    end,

    used = function(usage) return usage.used end,

    timeUntilEmpty = function(usage, quota)
      if quota.limit == 0 then return huge end
      local roundUp = quota.limit - 1
      return (quotient(usage.used, quota.window, roundUp - usage.carry, quota.limit))
    end,

    isOpen = function(usage, quota, chargedAt) return usage.at - chargedAt < quota.window end,

    add = function(usage, _, amount)
      usage.used = usage.used + amount
      if usage.used <= 0 then usage.used, usage.carry = 0, 0 end
    end,
  }
end
`;
