import type { LuaAlgorithm } from "./algorithm.js";
import { isLog } from "./codes.js";

/** Serves concurrency too, which differs only in what it reports. */
export const slidingLog: LuaAlgorithm = {
  when: isLog("code"),

  advance: "used = used - Log.dropThrough(log, now - window)",

  used: "counted = used",

  timeUntilEmpty: "lifetime = Log.timeLeaving(log, 0, used) + window - at",

  isOpen: "isOpen = at - chargedAt < window",

  add: "used = used + Log.add(log, chargedAt, amount)",
};
