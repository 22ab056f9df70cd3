import { type Charge, createCharge, type Store } from "@headgate/core";

/** What the shared store said to a request for a lease. */
export interface Offer {
  /** The charge that took the units, if any were to be had. */
  readonly grant?: Charge;
  /** Present if there were too few: the figures for one more call, with the grant taken. */
  readonly shortage?: Charge;
}

/**
 * Takes `wanted` units of the quota that `call` is charged to, or else what is left of it. Gives
 * an empty offer when the store fails: calls then go to it themselves, and meet its outage rules.
 */
export async function requestLease(store: Store, call: Charge, wanted: number): Promise<Offer> {
  // Provisional, so that the store does not repeat a remembered refusal.
  const rule = { name: call.rule.name, blockFor: 0, shadow: false, provisional: true };
  const chargeOf = (cost: number): Charge => createCharge(rule, call.key, call.quota, cost);
  let grant = chargeOf(wanted);
  let shortage: Charge | undefined;
  try {
    await store.consume([grant]);
    if (grant.refusal !== undefined && !grant.storeDown) {
      grant = chargeOf(grant.remaining);
      shortage = chargeOf(call.cost);
      await Promise.all([
        grant.cost >= call.cost && store.consume([grant]),
        store.peek([shortage]),
      ]);
    }
    if (!grant.storeDown && !shortage?.storeDown) {
      return { grant: grant.spent ? grant : undefined, shortage };
    }
  } catch {
    // The calls that go to the store next will report the cause.
  }
  if (grant.spent) await handBack(store, grant, grant.cost);
  return {};
}

/** Returns unused units of a grant. Never rejects. */
export async function handBack(store: Store, grant: Charge, units: number): Promise<void> {
  try {
    await store.correct([{ charge: grant, amount: -units }]);
  } catch {
    // They stay counted, as those of a process that died do.
  }
}
