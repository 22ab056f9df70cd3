import { calendar } from "./calendar.js";

export const fixedWindow: string = /* lua */ `
local function fixedWindow()
  ${calendar}
  local function windowEnd(quota, time)
    if quota.calendar then return calendarEnd(quota.calendar, time) end
    return time - time % quota.window + quota.window
  end

  return {
    windowEnd = windowEnd,

    advance = function() end,

    used = function(usage) return usage.used end,

    timeUntilEmpty = function(usage, quota) return windowEnd(quota, usage.at) - usage.at end,

    isOpen = function(usage, quota, chargedAt) return usage.at < windowEnd(quota, chargedAt) end,

    add = function(usage, _, amount) usage.used = math.max(0, usage.used + amount) end,
  }
end
`;
