export const slidingCounter: string = /* lua */ `
local function slidingCounter()
  local algorithm = fixedWindow()
  local windowEnd = algorithm.windowEnd

  function algorithm.advance(usage, quota, now)
    if now < windowEnd(quota, usage.at) then return end
    usage.carry, usage.used = usage.used, 0
  end

  function algorithm.used(usage, quota)
    local inView = windowEnd(quota, usage.at) - usage.at
    local roundUp = quota.window - 1
    return usage.used + quotient(usage.carry, inView, roundUp, quota.window)
  end

  function algorithm.timeUntilEmpty(usage, quota)
    local toEnd = windowEnd(quota, usage.at) - usage.at
    return usage.used == 0 and toEnd or toEnd + quota.window
  end

  return algorithm
end
`;
