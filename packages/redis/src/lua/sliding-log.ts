export const slidingLog: string = /* lua */ `
local function slidingLog()
  local Log = chargeLog()
  return {
    queues = false,
    longestRetry = huge,

    advance = function(usage, quota, now)
      usage.used = usage.used - Log.dropThrough(usage.log, now - quota.window)
    end,

    used = function(usage) return usage.used end,

    timeUntil = function(usage, quota, target)
      return Log.timeLeaving(usage.log, target, usage.used) + quota.window - usage.at
    end,

    isOpen = function(usage, quota, chargedAt) return usage.at - chargedAt < quota.window end,

    add = function(usage, _, amount, chargedAt)
      usage.used = usage.used + Log.add(usage.log, chargedAt, amount)
    end,

    outline = function(usage, target) return Log.outline(usage.log, target, usage.used) end,
  }
end

local function concurrency()
  local algorithm = slidingLog()
  algorithm.longestRetry = 1000
  return algorithm
end
`;
