import { type Charge, type ChargedRule, createCharge } from "../store/charge.js";
import type { MaybePromise } from "../support/maybe-promise.js";
import type { HttpCharge } from "./rules/http-rule.js";

// A `count` rule charges first and refunds after, so its usage includes requests still in flight.
// Those must not start a block. So a rule that has both keeps a second tally, of the responses
// that did count, and blocks only when that tally would refuse too.

export function tallyName(rule: ChargedRule): string {
  return `${rule.name}#counted`;
}

/** Records that this charge's response has counted. */
export function addToTally(charge: HttpCharge): MaybePromise<void> {
  const tally = tallyCharge(charge);
  tally.at = charge.at;
  tally.storeDown = charge.storeDown;
  return charge.rule.settings.store.correct([{ charge: tally, amount: charge.cost }]);
}

/** Starts the blocks that these decided charges call for. Nearly always there is none to wait for. */
export function startBlocks(charges: readonly HttpCharge[]): Promise<unknown> | undefined {
  if (!charges.some(mayStartBlock)) return undefined;
  return Promise.all(charges.filter(mayStartBlock).map(blockIfCounted));
}

function mayStartBlock(charge: HttpCharge): boolean {
  return charge.refusal === "limit" && charge.rule.blockOnceCounted > 0;
}

/** Starts the block, and lengthens the charge's wait to match, if the tally bears it out. */
async function blockIfCounted(charge: HttpCharge): Promise<void> {
  const { name, blockOnceCounted, settings } = charge.rule;
  try {
    const tally = tallyCharge(charge);
    await settings.store.peek([tally]);
    if (tally.refusal !== "limit") return;
    // In an outage the store keeps the block in this process, and rejects since no other knows it.
    await Promise.resolve(settings.store.block(name, charge.key, blockOnceCounted)).catch(
      (error: unknown) => {
        if (!tally.storeDown) throw error;
      },
    );
    charge.remaining = 0;
    charge.resetMs = Math.max(charge.resetMs, blockOnceCounted);
    charge.retryAfterMs = Math.max(charge.retryAfterMs, blockOnceCounted);
  } catch (error) {
    settings.warnings.failure("block-failed", "Starting a block", error);
  }
}

function tallyCharge({ rule, key, quota, cost }: HttpCharge): Charge {
  const tally = { name: tallyName(rule), blockFor: 0, shadow: false, provisional: true };
  return createCharge(tally, key, quota, cost);
}
