// Reads what `Input` has written, and moves the cursor past it.
import { CODES_PER_WINDOW } from "@headgate/core/internal";
import { SIGN_BIAS } from "../link/digits.js";
import { calendar } from "./calendar.js";
import { chargeLog } from "./charge-log.js";
import { isCalendar, isLog } from "./codes.js";

export function readLong(name: string): string {
  return /* lua */ `do
    local a, b, c, d, e, f, g, h = byte(input, cursor, cursor + 7)
    ${name} = a + 128 * (b + 128 * (c + 128 * (d + 128 * (e + 128 * (f + 128 * (g + 128 * (h - ${SIGN_BIAS})))))))
    cursor = cursor + 8
  end`;
}

/** Declares a variable for each short number, and one for the flag after them. */
export function readShorts(names: readonly string[], flag: string): string {
  const length = 2 * names.length + 1;
  return /* lua */ `
  local ${names.map((name) => `${name}, ${name}High`).join(", ")}, ${flag} =
    byte(input, cursor, cursor + ${length - 1})
  ${names.map((name) => `${name} = ${name} + 128 * ${name}High`).join("\n")}
  ${flag}, cursor = ${flag} == 1, cursor + ${length}`;
}

const TERMS =
  "operation, isShadow, amount, series, limit, capacity, blockFor, code, window, hasLog";

/** Declares the terms and leaves the last in force, so that a lone set of them needs no table. */
export const readTerms: string = /* lua */ `
local low, high = byte(input, cursor, cursor + 1)
local inForce = low + 128 * high
local allTerms = inForce > 1 and {}
local ${TERMS}, calendarEnd, Log
cursor = cursor + 2
for number = 1, inForce do
  ${readShorts(["itsOperation"], "itIsShadow")}
  operation, isShadow = itsOperation, itIsShadow
  ${["amount", "series", "limit", "capacity", "blockFor"].map(readLong).join("\n")}
  code = series % ${CODES_PER_WINDOW}
  window, hasLog = (series - code) / ${CODES_PER_WINDOW}, ${isLog("code")}
  -- Building functions takes time, so a call builds only those that it needs.
  if ${isCalendar} then ${calendar} elseif hasLog then ${chargeLog} end
  if allTerms then allTerms[number] = { ${TERMS} } end
end
`;

/** Declares `key` and `isLast`, and puts the item's terms in force. */
export const readItem: string = /* lua */ `
${readShorts(["key", "terms"], "isLast")}
if terms ~= inForce then
  inForce, ${TERMS} = terms, unpack(allTerms[terms])
end
`;
