/** Serves concurrency too, which differs only in what it reports. */
export const slidingLog: string = /* lua */ `
local function slidingLog()
  local Log = chargeLog()
  return {
    Log = Log,

    advance = function(usage, quota, now)
      usage.used = usage.used - Log.dropThrough(usage.log, now - quota.window)
    end,

    used = function(usage) return usage.used end,

    timeUntilEmpty = function(usage, quota)
      return Log.timeLeaving(usage.log, 0, usage.used) + quota.window - usage.at
    end,

    isOpen = function(usage, quota, chargedAt) return usage.at - chargedAt < quota.window end,

    add = function(usage, _, amount, chargedAt)
      usage.used = usage.used + Log.add(usage.log, chargedAt, amount)
    end,
  }
end
`;
