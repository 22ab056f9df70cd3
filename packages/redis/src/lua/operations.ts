import { FLAG, OPERATION } from "../link/wire.js";
import { correct } from "./accounting.js";
import { RECORD } from "./records.js";

/** Reads each item of a call, carries it out and adds to the reply. `Call` describes the input. */
export const operations: string = /* lua */ `
local algorithms, quotas = {}, {}

local function readQuota()
  local series, limit, capacity, blockFor
  series, limit, capacity, blockFor, cursor = decode("<dddd", input, cursor)
  local code = series % 8
  -- Building an algorithm takes time, so a call builds only those it meets.
  algorithms[code] = algorithms[code]
    or code <= 1 and tokenBucket()
    or (code == 3 or code == 5) and slidingLog()
    or code == 4 and slidingCounter()
    or fixedWindow()
  quotas[#quotas + 1] = {
    algorithm = algorithms[code], series = series, limit = limit, capacity = capacity,
    window = (series - code) / 8, calendar = code == 6 and "month" or code == 7 and "year",
    blockFor = blockFor,
  }
  return quotas[#quotas]
end

-- The second step for one charge. The reply gets its usage as it was before.
local function conclude(usage, operation, admitted)
  local quota, cost, log = usage.quota, usage.cost, usage.log
  if usage.block then reply[#reply + 1] = usage.block end
  if log then
    local withOldest = usage.isWatched or not admitted
    local outline = quota.algorithm.Log.outline(log, quota.capacity - cost, usage.used, withOldest)
    reply[#reply + 1] = encode(
      "${RECORD}Hc0", quota.series, usage.used, 0, usage.at, usage.expiresAt, 0, #outline / 16, outline
    )
  else reply[#reply + 1] = usage.record end

  if usage.block or operation == ${OPERATION.peek} then return end
  if not usage.fits then
    if quota.blockFor > 0 then saveBlock(usage.key, quota.blockFor) end
  elseif admitted and operation == ${OPERATION.consume} and cost > 0 and quota.limit ~= huge then
    add(usage, quota, cost, usage.at)
    save(usage, quota)
  end
end

-- firstRunAt is set when the client has sent this call before: then nothing is given back again.
local function amend(operation, usage, quota, amount, firstRunAt)
  ${correct}
  local chargedAt
  chargedAt, cursor = decode("<d", input, cursor)
  if operation == ${OPERATION.correct} then
    if not firstRunAt and correct(usage, quota, amount, chargedAt) then save(usage, quota) end
    return
  end
  if not firstRunAt then
    correct(usage, quota, -amount, chargedAt)
    add(usage, quota, amount, usage.at)
    save(usage, quota)
  end
  reply[#reply + 1] = encode("<d", firstRunAt or usage.at)
end

local mark = markFor > 0 and KEYS[#KEYS]
local firstRunAt = mark and tonumber(stored[#KEYS] or "")
if mark and not firstRunAt then redis.call("SET", mark, now, "PX", markFor) end

local usages, count, admitted = {}, 0, true
while cursor <= #input do
  local operation, flags, key, pagesKey, number, amount
  operation, flags, key, pagesKey, number, amount, cursor = decode("<BBHHHd", input, cursor)
  if operation == ${OPERATION.reset} then
    if not firstRunAt then values[key] = false end
  elseif operation == ${OPERATION.block} then
    if not firstRunAt then saveBlock(key, amount) end
  else
    -- Made at full size and reused, since growing a table costs more than a decision.
    local quota, usage = quotas[number] or readQuota(), usages[count + 1] or {
      key = 0, record = "", others = "", block = false, log = false,
      used = 0, carry = 0, at = 0, expiresAt = 0, since = 0,
      quota = false, cost = 0, counted = 0, fits = true, isWatched = false,
    }
    usages[count + 1] = usage
    load(usage, key, quota.series, pagesKey > 0 and KEYS[pagesKey])
    if operation > ${OPERATION.peek} then amend(operation, usage, quota, amount, firstRunAt)
    else
      advance(usage, quota)
      local fits = amount == 0 or usage.counted + amount <= quota.capacity
      usage.quota, usage.cost, usage.fits = quota, amount, fits
      usage.isWatched = flags % 2 == ${FLAG.watched}
      if (usage.block or not fits) and flags % 4 < ${FLAG.shadow} then admitted = false end
      count = count + 1
      if flags >= ${FLAG.last} then
        for place = 1, count do conclude(usages[place], operation, admitted) end
        count, admitted = 0, true
      end
    end
  end
end
`;
