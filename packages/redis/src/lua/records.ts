// Format version 1. A key's value is a row of records, one for each series in use and nearly always
// just one. A block is a record too. A log's record holds more, after its fixed part. All keys are
// read before the first operation, and those that changed are written after the last.
import { CODES_PER_WINDOW } from "@headgate/core/internal";
import { BLOCK_SERIES, RECORD_BYTES } from "../link/wire.js";
import { isLog } from "./codes.js";
import { readShorts } from "./input.js";

/** series, used, carry, at, expiresAt, since, keptUntil. */
export const RECORD = "<ddddddd";
/** A log's head, summary and tail, each after its length. */
const RUNS = "<I4c0I4c0I4c0";
const NO_USAGE = literal([0, 0, 0, 0, -Infinity, 0, -Infinity]);

/** Redis keeps a key for longer than its usage lasts, so that most writes need not move its expiry. */
const LEAST_SLACK = 1000;
const MOST_SLACK = 3_600_000;
/** Redis expires keys by its own clock, which a test's clock does not move. */
const TEST_LIFETIME = 86_400_000;

export const readKeys: string = /* lua */ `
local stored = call("MGET", unpack(KEYS))
local values, expiryMoves, pagesToSave = { unpack(stored) }, {}
`;

/** Runs `body` for each record of `value`. It lies from `position` up to `after`. */
function forEachRecord(body: string): string {
  return /* lua */ `
  local position = 1
  while value and position <= #value do
    local its, _, _, _, itExpiresAt, _, isKeptUntil, after = decode("${RECORD}", value, position)
    if ${isLog(`its % ${CODES_PER_WINDOW}`)} then
      for _ = 1, 3 do after = after + 4 + decode("<I4", value, after) end
    end
    ${body}
    position = after
  end`;
}

/** Declares the usage that `key` has in the quota's series. Its other records ride along as they are. */
export const load: string = /* lua */ `
local value = values[key]
local record, others, runsAt, block, log, isWatched = value, ""
local found, used, carry, at, expiresAt, since, keptUntil, counted
-- A lone record is nearly always the one wanted, so it is unpacked on the chance.
if value and #value == ${RECORD_BYTES} then
  found, used, carry, at, expiresAt, since, keptUntil = decode("${RECORD}", value)
end
if found ~= series then
  record = ${NO_USAGE}
  ${forEachRecord(/* lua */ `
    if its == series then
      runsAt = position + ${RECORD_BYTES}
      record = value:sub(position, runsAt - 1)
    elseif itExpiresAt > now or testTime then
      others = others .. value:sub(position, after - 1)
      if its == ${BLOCK_SERIES} and itExpiresAt > now then block = value:sub(position, after - 1) end
    end`)}
  found, used, carry, at, expiresAt, since, keptUntil = decode("${RECORD}", record)
end
if hasLog then
  local head, summary, tail = "", "", ""
  if runsAt then head, summary, tail = decode("${RUNS}", value, runsAt) end
  ${readShorts(["pagesKey"], "itIsWatched")}
  log = { key = KEYS[pagesKey], head = head, summary = summary, tail = tail, hadPages = summary ~= "" }
  isWatched = itIsWatched
end
`;

/** A client who comes only once gets the least slack, and so does a log, which can be large. */
export const save: string = /* lua */ `do
  local slack = ${MOST_SLACK}
  if found ~= series or log or window < ${LEAST_SLACK} then slack = ${LEAST_SLACK}
  elseif window < slack then slack = window end
  if keptUntil <= expiresAt or keptUntil > expiresAt + slack then
    keptUntil, expiryMoves[key] = expiresAt + slack, true
  end
  local saved = encode("${RECORD}", series, used, carry, at, expiresAt, since, keptUntil)
  if log then
    saved = saved .. encode("<I4", #log.head) .. log.head .. encode("<I4", #log.summary) .. log.summary
      .. encode("<I4", #log.tail) .. log.tail
    if log.changed then
      pagesToSave = pagesToSave or {}
      -- Not keptUntil: after refunds, a page's name can be later than every charge that is left.
      pagesToSave[log] = ${lifetime("at + window + slack")}
    end
  end
  values[key] = others == "" and saved or saved .. others
end`;

export const savePages: string = /* lua */ `
if pagesToSave then
  for log, lifetime in pairs(pagesToSave) do Log.savePages(log, lifetime) end
  pagesToSave = nil
end
`;

/** `excess` is by how much the request that starts the block is over its limit, or 0. */
export function saveBlock(duration: string, excess: string): string {
  return /* lua */ `do
    local value, ends = values[key], now + ${duration}
    local saved = encode("${RECORD}", ${BLOCK_SERIES}, ${excess}, 0, 0, ends, 0, ends + ${LEAST_SLACK})
    ${forEachRecord(/* lua */ `
      if its ~= ${BLOCK_SERIES} and (itExpiresAt > now or testTime) then
        saved = saved .. value:sub(position, after - 1)
      end`)}
    values[key], expiryMoves[key] = saved, true
  end`;
}

export const writeChangedKeys: string = /* lua */ `
local names, lastUntil, lastText = KEYS
for key = 1, #names do
  local value, before = values[key], stored[key]
  if value == before then -- There is nothing to write.
  elseif not value then call("DEL", names[key])
  -- Leaving the expiry alone takes Redis less than half the time.
  elseif not expiryMoves[key] and #value == #before then call("SETRANGE", names[key], "0", value)
  else
    local keptUntil
    ${forEachRecord("if not keptUntil or isKeptUntil > keptUntil then keptUntil = isKeptUntil end")}
    -- Formatting a number is slow, and the new keys of one call tend to share their lifetime.
    if keptUntil ~= lastUntil then
      lastUntil, lastText = keptUntil, string.format("%d", ${lifetime("keptUntil")})
    end
    call("PSETEX", names[key], lastText, value)
  end
end
`;

/** Milliseconds for which Redis must keep what is needed until a time. */
function lifetime(until: string): string {
  return `${until} - now + (testTime and ${TEST_LIFETIME} or 0)`;
}

/** Packed doubles as a Lua string, which a call then need not make. */
function literal(numbers: readonly number[]): string {
  const bytes = Buffer.alloc(8 * numbers.length);
  for (const [index, number] of numbers.entries()) bytes.writeDoubleLE(number, 8 * index);
  return `"\\${bytes.join("\\")}"`;
}
