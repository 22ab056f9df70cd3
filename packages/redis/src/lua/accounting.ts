import { REFUSED } from "../link/wire.js";

/** The twin of core's accounting.ts, which explains each step. */
export const accounting: string = /* lua */ `
local HIGHEST_USAGE = 2e15
local LONGEST_WAIT = 100 * 365 * DAY
local BY_LIMIT, BY_BLOCK = ${REFUSED.limit}, ${REFUSED.block}

local function advance(usage, quota, now)
  if now >= usage.expiresAt or quota.limit == huge then
    usage.used, usage.carry, usage.at = 0, 0, now
    if usage.log then usage.log = openLog(usage.log.key, "", "") end
  elseif now > usage.at then
    quota.algorithm.advance(usage, quota, now)
    usage.at = now
  end
end

local function add(usage, quota, amount, chargedAt)
  local algorithm = quota.algorithm
  if algorithm.used(usage, quota) == 0 then usage.since = usage.at end
  algorithm.add(usage, quota, amount, chargedAt)
  local isEmpty = amount <= 0 and algorithm.used(usage, quota) == 0
  local lifetime = isEmpty and 0 or algorithm.timeUntil(usage, quota, 0)
  usage.expiresAt = usage.at + (lifetime < LONGEST_WAIT and lifetime or LONGEST_WAIT)
end

local function waitUntil(usage, quota, target, now)
  if quota.algorithm.used(usage, quota) <= target then return 0 end
  local due = usage.at + quota.algorithm.timeUntil(usage, quota, target)
  return min(due, usage.expiresAt) - now
end

local function judge(charge, usage, now)
  local quota, cost = charge.quota, charge.cost
  advance(usage, quota, now)
  charge.at = now
  if usage.blockedUntil > now then charge.refusal = BY_BLOCK
  elseif cost == 0 or quota.algorithm.used(usage, quota) + cost <= quota.capacity then
    charge.refusal = false
  else charge.refusal = BY_LIMIT end
end

local function spend(charge, usage, now)
  local quota, cost = charge.quota, charge.cost
  if quota.limit == 0 or quota.limit == huge then return false end
  charge.spent, charge.at = true, usage.at
  if cost == 0 then return false end
  if quota.algorithm.queues then charge.delayMs = waitUntil(usage, quota, 0, now) end
  add(usage, quota, cost, usage.at)
  return true
end

local function startBlock(charge, usage, now)
  if charge.refusal ~= BY_LIMIT or charge.blockFor == 0 then return false end
  usage.blockedUntil = now + charge.blockFor
  return true
end

-- Returns remaining, resetMs and retryAfterMs.
local function report(charge, usage, now)
  local quota, cost = charge.quota, charge.cost
  local remaining = quota.capacity - quota.algorithm.used(usage, quota)
  if remaining < 0 then remaining = 0 end
  local justAdded = charge.spent and cost > 0
  local resetMs = justAdded and usage.expiresAt - now or waitUntil(usage, quota, 0, now)
  if not charge.refusal then return remaining, resetMs, 0 end

  local blockLeft = max(0, usage.blockedUntil - now)
  if blockLeft > 0 then remaining = 0 end
  resetMs = max(resetMs, blockLeft)
  if cost > quota.capacity then return remaining, resetMs, huge end
  local wait = cost == 0 and 0 or waitUntil(usage, quota, quota.capacity - cost, now)
  return remaining, resetMs, max(blockLeft, min(wait, quota.algorithm.longestRetry))
end

local function correct(quota, chargedAt, amount, usage, now)
  advance(usage, quota, now)
  local used = quota.algorithm.used(usage, quota)
  local isOpen = used > 0 and chargedAt >= usage.since
    and quota.algorithm.isOpen(usage, quota, chargedAt)
  if amount < 0 and not isOpen then return false end
  local bookAt = isOpen and min(chargedAt, usage.at) or usage.at
  add(usage, quota, min(amount, HIGHEST_USAGE - used), bookAt)
  return true
end

local function renew(quota, chargedAt, cost, usage, now)
  correct(quota, chargedAt, -cost, usage, now)
  add(usage, quota, cost, usage.at)
end
`;
