import type { LuaAlgorithm } from "./algorithm.js";

/** Serves concurrency too, which differs only in what it reports. */
export const slidingLog: LuaAlgorithm = {
  when: "code == 3 or code == 5",

  advance: "used = used - Log.dropThrough(log, now - window)",

  used: "counted = used",

  timeUntilEmpty: "lifetime = Log.timeLeaving(log, 0, used) + window - at",

  isOpen: "isOpen = at - chargedAt < window",

  add: "used = used + Log.add(log, chargedAt, amount)",
};
