/**
 * Format version 1. A key's value is a row of records, one for each series in use and nearly always
 * just one. A block is a record too, of series -1. Keys are read once, before the first operation,
 * and those that changed are written once, after the last.
 */
export const records: string = /* lua */ `
-- series, used, carry, at, expiresAt, since.
local RECORD = "<dddddd"
-- After the record of a log: its index and its tail, each with its length.
local RUNS = "<I4c0I4c0"
local BLOCK_SERIES = -1

local values, expiries, changedKeys = {}, {}, {}
for position, value in ipairs(redis.call("MGET", unpack(KEYS))) do values[KEYS[position]] = value end

local function hasLog(series) return series % 8 == 3 or series % 8 == 5 end

local function openLog(key, index, tail)
  return { key = key, index = index, tail = tail, hadPages = index ~= "", read = {}, pages = {} }
end

-- Redis expires keys by its own clock, which a test's clock does not move.
local function lifetime(expiresAt)
  return string.format("%d", expiresAt - now + (isTestClock and DAY or 0))
end

local function isOver(expiresAt) return expiresAt <= now and not isTestClock end

-- Fills in a working copy of one series. The key's other records ride along, as they are.
local function load(usage, key, series, logKey)
  usage.key, usage.series, usage.others, usage.othersExpireAt = key, series, "", -huge
  usage.used, usage.carry, usage.at, usage.since = 0, 0, 0, 0
  usage.expiresAt, usage.blockedUntil = -huge, -huge
  local value, position, ownIndex, ownTail = values[key] or "", 1, "", ""
  while position <= #value do
    local its, used, carry, at, expiresAt, since, after = decode(RECORD, value, position)
    local index, tail
    if hasLog(its) then index, tail, after = decode(RUNS, value, after) end
    if its == series then
      usage.used, usage.carry, usage.at, usage.since = used, carry, at, since
      usage.expiresAt, ownIndex, ownTail = expiresAt, index, tail
    elseif not isOver(expiresAt) then
      if its == BLOCK_SERIES then usage.blockedUntil = expiresAt end
      usage.others = usage.others .. value:sub(position, after - 1)
      usage.othersExpireAt = max(usage.othersExpireAt, expiresAt)
    end
    position = after
  end
  usage.log = logKey and openLog(logKey, ownIndex, ownTail) or false
  return usage
end

local function put(key, value, expiresAt)
  if not expiries[key] then changedKeys[#changedKeys + 1] = key end
  values[key], expiries[key] = value, expiresAt
end

local function savePages(log, expiresAt)
  if not next(log.pages) then return end
  -- Pages that no index names are left over from before a reset.
  if not log.hadPages then redis.call("UNLINK", log.key) end
  for name, run in pairs(log.pages) do
    if run == "" then redis.call("HDEL", log.key, name) else redis.call("HSET", log.key, name, run) end
  end
  redis.call("PEXPIRE", log.key, lifetime(max(expiresAt, now)))
end

local function save(usage)
  local expiresAt, log = usage.expiresAt, usage.log
  local value = encode(RECORD, usage.series, usage.used, usage.carry, usage.at, expiresAt, usage.since)
  if log then
    savePages(log, expiresAt)
    value = value .. encode("<I4", #log.index) .. log.index .. encode("<I4", #log.tail) .. log.tail
  end
  if usage.others == "" then put(usage.key, value, expiresAt)
  else put(usage.key, value .. usage.others, max(expiresAt, usage.othersExpireAt)) end
end

local function saveBlock(key, blockedUntil)
  local block = load({}, key, BLOCK_SERIES)
  block.expiresAt = blockedUntil
  save(block)
end

local function writeChangedKeys()
  for position = 1, #changedKeys do
    local key = changedKeys[position]
    local value, expiresAt = values[key], expiries[key]
    if not value or isOver(expiresAt) then redis.call("DEL", key)
    else redis.call("SET", key, value, "PX", lifetime(expiresAt)) end
  end
end
`;
