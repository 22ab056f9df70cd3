import { type Charge, type MaybePromise, stopsCall } from "@headgate/core";
import type { Question } from "./link/wire.js";

type Group = readonly Charge[];

/** What can be done with charges that share a slot. */
export interface SlotCalls {
  ask(question: Question, group: Group): MaybePromise<void>;
  /** Hands back what the group spent, and fills in its figures as they then stand. */
  undo(group: Group): MaybePromise<void>;
}

export function groupBySlot(charges: Group, slotOf: (key: string) => number): Group[] {
  const groups = new Map<number, Charge[]>();
  for (const charge of charges) {
    const slot = slotOf(charge.key);
    groups.set(slot, [...(groups.get(slot) ?? []), charge]);
  }
  return [...groups.values()];
}

/**
 * All or nothing where no one script can see every key: spend in parallel, and undo on a refusal.
 * A rule with `blockFor` spends only once the rest have passed, since a charge that is about to be
 * undone could otherwise get another request blocked.
 */
export async function consumeAcrossSlots(groups: Group[], calls: SlotCalls): Promise<void> {
  const refuses = (group: Group): boolean => group.some(stopsCall);
  await Promise.all(groups.map((group) => calls.ask(blocks(group) ? "check" : "consume", group)));
  if (!groups.some(refuses)) {
    await Promise.all(groups.filter(blocks).map((group) => calls.ask("consume", group)));
  }
  if (groups.some(refuses)) {
    await Promise.all(groups.filter((group) => !refuses(group)).map((group) => calls.undo(group)));
  }
}

function blocks(group: Group): boolean {
  return group.some((charge) => charge.rule.blockFor > 0);
}
