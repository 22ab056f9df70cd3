import { CHARGE, OPERATION, RESULT } from "../link/wire.js";

/** Reads each operation of a call, carries it out and adds its results to the reply. */
export const operations: string = /* lua */ `
-- By the code in a series. Building an algorithm takes time, so a call builds only those it meets.
local ALGORITHMS = {
  [0] = tokenBucket, leakyBucket, fixedWindow, slidingLog, slidingCounter, concurrency,
  fixedWindow, fixedWindow,
}
local algorithms, quotas, charges, keysRead = {}, {}, {}, 0

local function nextKey()
  keysRead = keysRead + 1
  return KEYS[keysRead]
end

local function readQuota()
  local series, limit, capacity
  series, limit, capacity, cursor = decode("<ddd", input, cursor)
  local code = series % 8
  algorithms[code] = algorithms[code] or ALGORITHMS[code]()
  quotas[#quotas + 1] = {
    algorithm = algorithms[code], limit = limit, capacity = capacity, window = (series - code) / 8,
    calendar = code == 6 and "month" or code == 7 and "year", series = series, hasLog = hasLog(series),
  }
  return quotas[#quotas]
end

-- Tables are made at their full size and reused, since growing one costs more than a decision.
local function readCharge(place)
  local charge = charges[place] or {
    quota = false, cost = 0, blockFor = 0, flags = 0, refusal = false, spent = false, at = 0, delayMs = 0,
    usage = {
      key = "", series = 0, others = "", othersExpireAt = 0, log = false,
      used = 0, carry = 0, at = 0, since = 0, expiresAt = 0, blockedUntil = 0,
    },
  }
  charges[place] = charge
  local number
  charge.flags, charge.cost, charge.blockFor, number, cursor = decode("<BddH", input, cursor)
  local quota = quotas[number] or readQuota()
  charge.quota, charge.spent, charge.delayMs = quota, false, 0
  load(charge.usage, nextKey(), quota.series, quota.hasLog and nextKey())
  return charge
end

local function readNumber()
  local number
  number, cursor = decode("<d", input, cursor)
  return number
end

local function writeUsage(charge, usage)
  local outline = usage.log
    and charge.quota.algorithm.outline(usage, max(0, charge.quota.capacity - charge.cost)) or ""
  reply[#reply + 1] = encode(
    "<dddddH", usage.used, usage.carry, usage.at, usage.expiresAt, usage.blockedUntil, #outline / 16
  ) .. outline
end

local function decide(operation, count)
  local admitted = true
  for place = 1, count do
    local charge = readCharge(place)
    judge(charge, charge.usage, now)
    if charge.refusal and charge.flags < ${CHARGE.shadow} then admitted = false end
  end
  local maySpend = admitted and operation == ${OPERATION.consume}
  local mayBlock = operation ~= ${OPERATION.peek}
  for place = 1, count do
    local charge = charges[place]
    local usage = charge.usage
    if charge.refusal then
      if mayBlock and startBlock(charge, usage, now) then saveBlock(usage.key, usage.blockedUntil) end
    elseif maySpend and spend(charge, usage, now) then save(usage) end

    local withUsage = (mayBlock and not admitted) or charge.flags % 2 == ${CHARGE.watched}
    local outcome = (charge.refusal or 0)
      + (charge.spent and ${RESULT.spent} or 0) + (withUsage and ${RESULT.withUsage} or 0)
    reply[#reply + 1] = encode("<Bddddd", outcome, charge.at, charge.delayMs, report(charge, usage, now))
    if withUsage then writeUsage(charge, usage) end
  end
end

-- firstRunAt is set when the client has sent this call before: then nothing is given back again.
local function amend(operation, firstRunAt)
  if operation == ${OPERATION.correct} then
    local charge, chargedAt, amount = readCharge(1), readNumber(), readNumber()
    if not firstRunAt and correct(charge.quota, chargedAt, amount, charge.usage, now) then
      save(charge.usage)
    end
  elseif operation == ${OPERATION.renew} then
    local charge, chargedAt = readCharge(1), readNumber()
    if not firstRunAt then
      renew(charge.quota, chargedAt, charge.cost, charge.usage, now)
      save(charge.usage)
    end
    reply[#reply + 1] = encode("<d", firstRunAt or charge.usage.at)
  elseif operation == ${OPERATION.reset} then
    local key = nextKey()
    if not firstRunAt then put(key, false, now) end
  elseif operation == ${OPERATION.block} then
    local key, duration = nextKey(), readNumber()
    if not firstRunAt then saveBlock(key, now + duration) end
  end
end
`;
