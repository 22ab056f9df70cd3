export const slidingCounter: string = /* lua */ `
local function slidingCounter()
  local algorithm = fixedWindow()

  function algorithm.advance(usage, quota, now)
    if now < windowEnd(quota, usage.at) then return end
    usage.carry, usage.used = usage.used, 0
  end

  function algorithm.used(usage, quota)
    local inView = windowEnd(quota, usage.at) - usage.at
    local roundUp = quota.window - 1
    return usage.used + quotient(usage.carry, inView, roundUp, quota.window)
  end

  function algorithm.timeUntil(usage, quota, target)
    local window = quota.window
    local toEnd = windowEnd(quota, usage.at) - usage.at
    if usage.used <= target then
      return toEnd - quotient(target - usage.used, window, 0, usage.carry)
    end
    return toEnd + window - quotient(target, window, 0, usage.used)
  end

  return algorithm
end
`;
