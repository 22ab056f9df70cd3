import { createHash } from "node:crypto";
import { readLong, readTerms } from "./input.js";
import { operations } from "./operations.js";
import { readKeys, writeChangedKeys } from "./records.js";

const opening = /* lua */ `
local call, encode, decode, byte = redis.call, struct.pack, struct.unpack, string.byte
local input, markFor, testTime, cursor, deadline = ARGV[1], ARGV[2], ARGV[3], 1
if markFor then markFor, testTime = tonumber(markFor), tonumber(testTime) end
${readLong("deadline")}
local time = call("TIME")
local micros = time[2] + 0
local serverTime = time[1] * 1000 + (micros - micros % 1000) / 1000

-- Nobody waits for this call any more: it lay in a frozen server or in a client's queue.
if serverTime > deadline then return encode("<dB", serverTime, 0) end

local reply, replied = { encode("<dB", serverTime, 1), "" }, 1
local now = testTime or serverTime
`;

/**
 * The one script. Its parts share these local variables:
 *
 * - the call: `now`, `testTime`, `input`, `cursor` and `reply`;
 * - the item: `key`, `operation`, `amount` and the quota (`series`, `limit`, `capacity`, `window`);
 * - its usage: the fields of core's `Usage`, by the same names.
 */
export const SCRIPT: string = [
  opening,
  readTerms,
  readKeys,
  operations,
  writeChangedKeys,
  'return table.concat(reply, "", 1, replied)',
].join("");

export const SCRIPT_SHA: string = createHash("sha1").update(SCRIPT).digest("hex");
