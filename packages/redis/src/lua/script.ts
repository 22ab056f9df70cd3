import { createHash } from "node:crypto";
import { accounting } from "./accounting.js";
import { arithmetic } from "./arithmetic.js";
import { chargeLog } from "./charge-log.js";
import { fixedWindow } from "./fixed-window.js";
import { operations } from "./operations.js";
import { records, writeChangedKeys } from "./records.js";
import { slidingCounter } from "./sliding-counter.js";
import { slidingLog } from "./sliding-log.js";
import { tokenBucket } from "./token-bucket.js";

const opening = /* lua */ `
local encode, decode, input = struct.pack, struct.unpack, ARGV[1]
local deadline, markFor, testTime, cursor = decode("<ddd", input)
local time = redis.call("TIME")
local serverTime = time[1] * 1000 + math.floor(time[2] / 1000)

-- Nobody waits for this call any more: it lay in a frozen server or in a client's queue.
if serverTime > deadline then return encode("<dB", serverTime, 0) end

local reply = { encode("<dB", serverTime, 1) }
local isTestClock = testTime ~= math.huge
local now = isTestClock and testTime or serverTime
`;

/**
 * The one script. Each algorithm is the twin of its namesake in core, where it is explained; of
 * `timeUntil` it needs only the case of a target of 0.
 */
export const SCRIPT: string = [
  opening,
  arithmetic,
  tokenBucket,
  fixedWindow,
  slidingCounter,
  chargeLog,
  slidingLog,
  records,
  accounting,
  operations,
  writeChangedKeys,
  "return table.concat(reply)",
].join("");

export const SCRIPT_SHA: string = createHash("sha1").update(SCRIPT).digest("hex");
