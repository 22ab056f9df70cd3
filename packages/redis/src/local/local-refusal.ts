import { accounting, type Charge, stopsCall, Usage } from "@headgate/core";
import type { KnownUsage, Sighting } from "./known-usage.js";

/** One request asks Redis this long after the last did, so that the rest of a flood never has to. */
const REFRESH_AFTER = 900;

const workingCopy = new Usage();

/**
 * Refuses a call that Redis is known to refuse, with the figures that Redis would give. If it
 * returns false, the charges hold nothing of use and Redis must be asked.
 */
export function refuseLocally(charges: readonly Charge[], known: KnownUsage): boolean {
  let now: number | undefined;
  let refusing: Sighting | undefined;
  for (const charge of charges) {
    const sighting = known.find(charge.rule.name, charge.key);
    if (sighting === undefined || charge.rule.provisional) return false;
    now ??= known.now();
    if (!replay(charge, sighting, now)) return false;
    if (stopsCall(charge)) refusing = sighting;
  }
  if (refusing === undefined) return false;
  if (refusing.isRefreshing || (now as number) - refusing.askedAt < REFRESH_AFTER) return true;
  refusing.isRefreshing = true;
  return false;
}

/** Runs the algorithm on the usage last seen. False if only Redis can tell. */
function replay(charge: Charge, sighting: Sighting, now: number): boolean {
  const isCurrent = now >= sighting.askedAt && now < sighting.trustedUntil;
  if (!isCurrent || !isSameQuestion(charge, sighting)) return false;
  const time = Math.floor(now + sighting.clockOffset);
  const last = sighting.lastReplay;
  // A flood asks many times in a millisecond, and gets the same answer.
  if (last?.at !== time || last.rule !== charge.rule) return workOut(charge, sighting, time);
  charge.at = time;
  charge.refusal = last.refusal;
  charge.remaining = last.remaining;
  charge.resetMs = last.resetMs;
  charge.retryAfterMs = last.retryAfterMs;
  return true;
}

function workOut(charge: Charge, sighting: Sighting, time: number): boolean {
  const usage = copyOf(sighting.usage);
  accounting.judge(charge, usage, time);
  const isNews = charge.refusal !== undefined && !sighting.wasRefused;
  if (isNews || accounting.startBlock(charge, usage, time)) return false;
  accounting.report(charge, usage, time);
  const { rule, at, refusal, remaining, resetMs, retryAfterMs } = charge;
  sighting.lastReplay = { rule, at, refusal, remaining, resetMs, retryAfterMs };
  return true;
}

function isSameQuestion({ quota, cost }: Charge, sighting: Sighting): boolean {
  if (sighting.quota === undefined) return false;
  const { series, limit, capacity } = sighting.quota;
  const isSameQuota = quota.series === series && quota.limit === limit;
  return isSameQuota && quota.capacity === capacity && cost === sighting.cost;
}

/** Good until the next call. Judging moves usage on in time, which only a charge may make last. */
function copyOf(usage: Usage): Usage {
  workingCopy.used = usage.used;
  workingCopy.carry = usage.carry;
  workingCopy.at = usage.at;
  workingCopy.expiresAt = usage.expiresAt;
  workingCopy.blockedUntil = usage.blockedUntil;
  workingCopy.log = usage.log;
  return workingCopy;
}
