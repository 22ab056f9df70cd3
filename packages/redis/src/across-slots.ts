import {
  type Charge,
  type ChargedRule,
  createCharge,
  type MaybePromise,
  stopsCall,
} from "@headgate/core";
import type { Link } from "./link/link.js";
import type { Question } from "./link/wire.js";

type Group = readonly Charge[];

/** What can be done with charges that share a slot. */
export interface SlotCalls {
  ask(question: Question, group: Group): MaybePromise<void>;
  /** Hands back what the group spent, and fills in its figures as they then stand. */
  undo(group: Group): MaybePromise<void>;
}

export function groupBySlot(charges: Group, link: Pick<Link, "slotOf">): Group[] {
  const groups = new Map<number, Charge[]>();
  for (const charge of charges) {
    const slot = link.slotOf(charge.key);
    groups.set(slot, [...(groups.get(slot) ?? []), charge]);
  }
  return [...groups.values()];
}

/**
 * All or nothing where no one script can see every key: spend in parallel, and undo on a refusal.
 * A rule with `blockFor` spends only once the rest have passed, since a charge that is about to be
 * undone could otherwise get another request blocked.
 */
export class AcrossSlots {
  readonly #calls: SlotCalls;
  /** By rule and key: resolves when the charges begun so far are final or undone. */
  readonly #unsettled = new Map<string, Promise<void>>();

  constructor(calls: SlotCalls) {
    this.#calls = calls;
  }

  consume(groups: Group[]): Promise<void> {
    const first = groups.filter((group) => !group.some(canBlock));
    const last = groups.filter((group) => group.some(canBlock));
    return last.length < 2 ? this.#spend(first, last) : this.#spendThenBlock(first, last);
  }

  async #spend(first: Group[], last: Group[]): Promise<void> {
    const calls = this.#calls;
    const groups = [...first, ...last];
    await Promise.all([
      ...first.map((group) => calls.ask("consume", group)),
      ...last.map((group) => calls.ask("check", group)),
    ]);
    if (!groups.some(refuses)) await Promise.all(last.map((group) => calls.ask("consume", group)));
    if (!groups.some(refuses)) return;
    await Promise.all(groups.filter((group) => !refuses(group)).map((group) => calls.undo(group)));
  }

  /**
   * Two slots cannot both go last, so they spend with blocks turned off, and block afterwards. If
   * another process starts a block over such a charge meanwhile, undoing the charge lifts it.
   */
  async #spendThenBlock(first: Group[], last: Group[]): Promise<void> {
    const twins = last.map((group) => group.map((each) => twinOf(each, withoutBlock(each.rule))));
    const spending = this.#spend(first, twins);
    const charges = last.flat();
    for (const charge of charges.filter(canBlock)) this.#noteUnsettled(charge, spending);
    await spending;
    for (const [index, twin] of twins.flat().entries()) takeResults(charges[index], twin);
    const overLimit = charges.filter((charge) => canBlock(charge) && charge.refusal === "limit");
    await Promise.all(overLimit.map((charge) => this.#blockIfStillOver(charge)));
  }

  async #blockIfStillOver(charge: Charge): Promise<void> {
    await this.#unsettled.get(idOf(charge));
    const twin = twinOf(charge, charge.rule);
    await this.#calls.ask("check", [twin]);
    // If there is room by now, the refusal stands all the same: nothing was spent.
    if (twin.refusal !== undefined) takeResults(charge, twin);
  }

  #noteUnsettled(charge: Charge, spending: Promise<void>): void {
    const id = idOf(charge);
    const settled: Promise<void> = Promise.allSettled([this.#unsettled.get(id), spending]).then(
      () => {
        if (this.#unsettled.get(id) === settled) this.#unsettled.delete(id);
      },
    );
    this.#unsettled.set(id, settled);
  }
}

function refuses(group: Group): boolean {
  return group.some(stopsCall);
}

function canBlock(charge: Charge): boolean {
  return charge.rule.blockFor > 0;
}

function withoutBlock({ name, shadow, provisional }: ChargedRule): ChargedRule {
  return { name, shadow, provisional, blockFor: 0 };
}

function twinOf({ key, quota, cost }: Charge, rule: ChargedRule): Charge {
  return createCharge(rule, key, quota, cost);
}

function takeResults(charge: Charge, twin: Charge): void {
  Object.assign(charge, twin, { rule: charge.rule });
}

function idOf({ rule, key }: Charge): string {
  return JSON.stringify([rule.name, key]);
}
