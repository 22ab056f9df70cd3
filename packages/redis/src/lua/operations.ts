import { OPERATION, UNLIMITED } from "../link/wire.js";
import { add, advance, correct } from "./accounting.js";
import { readItem, readLong } from "./input.js";
import { load, RECORD, save, saveBlock, savePages } from "./records.js";

/** The reply gets a charge's usage from before it is spent. Of a log, it gets only an outline. */
const addToReply = /* lua */ `
if log then
  local outline = Log.outline(log, capacity - amount, used, isWatched or not admitted)
  record = encode("${RECORD}Hc0", series, used, 0, at, expiresAt, 0, 0, #outline / 16, outline)
end
replied = replied + 1
reply[replied] = block and block .. record or record
`;

/**
 * Judges a charge, and spends it or starts its block.
 *
 * Nearly every request passes, so each charge is spent as soon as it fits, and no usage has to be
 * kept for later. At a refusal, the request is undone and gone through again without spending.
 */
const decide = /* lua */ `
local fits = amount == 0 or counted + amount <= capacity
if admitted and (block or not fits) and not isShadow then
  for undone = changes, 2, -2 do values[undo[undone - 1]] = undo[undone] end
  admitted, cursor, replied, pagesToSave = false, requestAt, repliedBefore, nil
else
  ${addToReply}
  if block or operation == ${OPERATION.peek} then -- Nothing changes.
  elseif not fits then
    if blockFor > 0 then ${saveBlock("blockFor", "counted + amount - capacity")} end
  elseif admitted and operation == ${OPERATION.consume} and amount > 0 and limit ~= ${UNLIMITED} then
    ${add("amount", "at")}
    ${save}
  end
  if isLast then
    ${savePages}
    admitted, changes, requestAt, repliedBefore = true, 0, cursor, replied
  else
    undo, changes = undo or {}, changes + 2
    undo[changes - 1], undo[changes] = key, value
  end
end
`;

/**
 * A charge is never spent under a block, so this one began after the undone charge. It ends if the
 * request that began it would have fitted without that charge, even one whose window is over by now:
 * a key that really is over its limit is blocked again by its next request.
 */
const reviewBlock = /* lua */ `
local _, excess, _, _, endsAt = decode("${RECORD}", block)
if excess > 0 then
  excess = excess + amount
  ${saveBlock("(excess > 0 and endsAt - now or 0)", "excess")}
end
`;

/** `firstRunAt` is set when the client has sent this call before: then nothing is given back again. */
const amend = /* lua */ `
local chargedAt, hasChanged
${readLong("chargedAt")}
if not firstRunAt then
  ${correct(`operation == ${OPERATION.renew} and -amount or amount`)}
  if operation == ${OPERATION.renew} then
    ${add("amount", "at")}
    hasChanged = true
  end
  if hasChanged then ${save} end
  if block and operation == ${OPERATION.undo} then ${reviewBlock} end
  ${savePages}
end
if operation == ${OPERATION.renew} then
  replied = replied + 1
  reply[replied] = encode("<d", firstRunAt or at)
end
requestAt, repliedBefore = cursor, replied
`;

/** Reads each item of a call, carries it out and adds to the reply. `Input` describes the items. */
export const operations: string = /* lua */ `
local firstRunAt = markFor and tonumber(stored[#KEYS] or "")
if markFor and not firstRunAt then call("SET", KEYS[#KEYS], now, "PX", markFor) end

local admitted, changes, requestAt, repliedBefore, undo = true, 0, cursor, replied
local inputEnd = #input
while cursor <= inputEnd do
  ${readItem}
  if operation < ${OPERATION.reset} then
    ${load}
    ${advance}
    if operation <= ${OPERATION.peek} then ${decide} else ${amend} end
  else
    if firstRunAt then -- It has been done.
    elseif operation == ${OPERATION.reset} then values[key] = false
    else ${saveBlock("amount", "0")} end
    requestAt = cursor
  end
end
`;
