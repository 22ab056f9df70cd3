// The twin of core's accounting.ts, as far as that changes usage. What is left and how long to wait
// is worked out by core itself, from the usage in the reply. Numbers are written into the text,
// since Lua makes each named constant anew on every call.

const HIGHEST_USAGE = 2e15;
const LONGEST_WAIT = 100 * 365 * 86_400_000;

export const accounting: string = /* lua */ `
local function advance(usage, quota)
  if now >= usage.expiresAt or quota.limit == huge then
    usage.used, usage.carry, usage.at = 0, 0, now
    if usage.log then usage.log = { key = usage.log.key, head = "", summary = "", tail = "" } end
  elseif now > usage.at then
    quota.algorithm.advance(usage, quota, now)
    usage.at = now
  end
  usage.counted = quota.algorithm.used(usage, quota)
end

local function add(usage, quota, amount, chargedAt)
  local algorithm = quota.algorithm
  if usage.counted == 0 then usage.since = usage.at end
  algorithm.add(usage, quota, amount, chargedAt)
  usage.counted = amount > 0 and usage.counted + amount or algorithm.used(usage, quota)
  local lifetime = usage.counted == 0 and 0 or algorithm.timeUntilEmpty(usage, quota)
  usage.expiresAt = usage.at + (lifetime < ${LONGEST_WAIT} and lifetime or ${LONGEST_WAIT})
end
`;

export const correct: string = /* lua */ `
local function correct(usage, quota, amount, chargedAt)
  advance(usage, quota)
  local isOpen = usage.counted > 0 and chargedAt >= usage.since
    and quota.algorithm.isOpen(usage, quota, chargedAt)
  if amount < 0 and not isOpen then return false end
  local bookAt = isOpen and math.min(chargedAt, usage.at) or usage.at
  add(usage, quota, math.min(amount, ${HIGHEST_USAGE} - usage.counted), bookAt)
  return true
end
`;
