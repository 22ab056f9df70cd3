import { Usage } from "../algorithms/usage.js";
import type { Charge, ChargedRule } from "../store/charge.js";
import { NO_SLOT } from "./key-index.js";
import { REFUSED_RANK, rankOf, type Slots } from "./slots.js";
import type { Table, Tables } from "./tables.js";

/** A working copy of one key's usage. Cursors are reused, so that a decision allocates none. */
export class Cursor {
  readonly usage = new Usage();

  private rule: ChargedRule | undefined = undefined;
  private table: Table;
  private blocks: Table;
  private key = "";
  private keyHash = 0;
  private slot = NO_SLOT;
  private dropsAtLoad = 0;

  constructor(
    private readonly slots: Slots,
    private readonly tables: Tables,
  ) {
    this.table = this.blocks = tables.blocks("");
  }

  /** `key` is the charge's key as it is stored. */
  load(charge: Charge, key: string, keyHash: number): void {
    const { usage, slots } = this;
    if (charge.rule !== this.rule || charge.quota.series !== this.table.series) this.turnTo(charge);
    const slot = slots.find(this.table, key, keyHash);
    this.key = key;
    this.keyHash = keyHash;
    this.slot = slot;
    this.dropsAtLoad = slots.drops;
    if (slot < 0) usage.expiresAt = -Infinity;
    else slots.read(slot, usage);
    usage.blockedUntil = this.blocks.size === 0 ? -Infinity : this.blockedUntil();
  }

  save(charge: Charge, now: number): void {
    const { usage, slots } = this;
    if (this.slot < 0 || this.dropsAtLoad !== slots.drops) this.takeSlot(now);
    slots.write(this.slot, usage, rankOf(usage.counted, charge.quota.capacity));
  }

  markRefused(): void {
    const slot = this.currentSlot();
    if (slot !== NO_SLOT) this.slots.setRank(slot, REFUSED_RANK);
  }

  private turnTo({ rule, quota }: Charge): void {
    this.table = this.tables.usage(rule.name, quota.series);
    this.blocks = this.tables.blocks(rule.name);
    this.rule = rule;
  }

  private blockedUntil(): number {
    const slot = this.slots.find(this.blocks, this.key, this.keyHash);
    return slot === NO_SLOT ? -Infinity : this.slots.expiryOf(slot);
  }

  private takeSlot(now: number): void {
    const slot = this.currentSlot();
    this.slot =
      slot === NO_SLOT ? this.slots.allocate(this.table, this.key, this.keyHash, now) : slot;
  }

  /** Making room for an earlier charge of the same call may have dropped this one's key. */
  private currentSlot(): number {
    return this.dropsAtLoad === this.slots.drops
      ? this.slot
      : this.slots.find(this.table, this.key, this.keyHash);
  }
}
