import { BLOCK_SERIES, RECORD_BYTES } from "../link/wire.js";

/** series, used, carry, at, expiresAt, since. */
export const RECORD = "<dddddd";
const EXPIRY_POSITION = 33;
/** A log's head, summary and tail, each after its length. */
const RUNS = "<I4c0I4c0I4c0";
/** Redis expires keys by its own clock, which a test's clock does not move. */
const TEST_LIFETIME = 86_400_000;

/**
 * Format version 1. A key's value is a row of records, one for each series in use and nearly always
 * just one. A block is a record too. A log's record holds more, after its fixed part. All keys are
 * read before the first operation, and those that changed are written after the last.
 */
export const records: string = /* lua */ `
local stored = redis.call("MGET", unpack(KEYS))
local values = { unpack(stored) }
local NO_USAGE = encode("${RECORD}", 0, 0, 0, 0, -huge, 0)

-- Returns the series and the expiry of the record at a position, and where the next begins.
local function skim(value, position)
  local series, _, _, _, expiresAt, _, after = decode("${RECORD}", value, position)
  if series % 8 == 3 or series % 8 == 5 then
    for _ = 1, 3 do after = after + 4 + decode("<I4", value, after) end
  end
  return series, expiresAt, after
end

-- Fills in a working copy of one series. The key's other records ride along as they are.
local function load(usage, key, series, pagesKey)
  local value, record, others, block = values[key] or "", NO_USAGE, "", false
  local position, runsAt, its = 1, nil, nil
  -- A lone record is nearly always the one wanted, so it is unpacked on the chance.
  if #value == ${RECORD_BYTES} then
    its, usage.used, usage.carry, usage.at, usage.expiresAt, usage.since = decode("${RECORD}", value)
  end
  if its == series then record = value
  else
    while position <= #value do
      local its, expiresAt, after = skim(value, position)
      if its == series then
        runsAt = position + ${RECORD_BYTES}
        record = value:sub(position, runsAt - 1)
      elseif expiresAt > now or isTestClock then
        others = others .. value:sub(position, after - 1)
        if its == ${BLOCK_SERIES} and expiresAt > now then block = value:sub(position, after - 1) end
      end
      position = after
    end
    its, usage.used, usage.carry, usage.at, usage.expiresAt, usage.since = decode("${RECORD}", record)
  end
  usage.key, usage.record, usage.others, usage.block, usage.log = key, record, others, block, false
  if not pagesKey then return end
  local head, summary, tail = "", "", ""
  if runsAt then head, summary, tail = decode("${RUNS}", value, runsAt) end
  usage.log = { key = pagesKey, head = head, summary = summary, tail = tail, hadPages = summary ~= "" }
end

-- Milliseconds until Redis may drop a value. It ends on a whole second, and so seldom changes.
local function lifetime(value)
  local last, position = decode("<d", value, ${EXPIRY_POSITION}), #value == ${RECORD_BYTES} and huge or 1
  while position <= #value do
    local _, expiresAt, after = skim(value, position)
    if expiresAt > last then last = expiresAt end
    position = after
  end
  if isTestClock then return math.max(0, last - now) + ${TEST_LIFETIME} end
  return last - last % 1000 + 1000 - now
end

local function save(usage, quota)
  local log = usage.log
  local value =
    encode("${RECORD}", quota.series, usage.used, usage.carry, usage.at, usage.expiresAt, usage.since)
  if log then
    value = value .. encode("<I4", #log.head) .. log.head .. encode("<I4", #log.summary) .. log.summary
      .. encode("<I4", #log.tail) .. log.tail
    if log.changed then quota.algorithm.Log.savePages(log, lifetime(value)) end
  end
  values[usage.key] = usage.others == "" and value or value .. usage.others
end

local function saveBlock(key, duration)
  local block = {}
  load(block, key, ${BLOCK_SERIES})
  block.expiresAt = now + duration
  save(block, { series = ${BLOCK_SERIES} })
end
`;

export const writeChangedKeys: string = /* lua */ `
local call, names, texts = redis.call, KEYS, {}
for key = 1, #names do
  local name, value, before = names[key], values[key], stored[key]
  if value ~= before then
    local left = value and lifetime(value) or 0
    if left <= 0 then call("DEL", name)
    -- Leaving the expiry alone takes Redis a third of the time.
    elseif before and #before == #value and not isTestClock and lifetime(before) == left then
      call("SETRANGE", name, "0", value)
    else
      -- Formatting a number is slow, and the keys of one call tend to share their lifetime.
      texts[left] = texts[left] or string.format("%d", left)
      call("PSETEX", name, texts[left], value)
    end
  end
end
`;
