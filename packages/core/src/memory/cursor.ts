import { Usage } from "../algorithms/usage.js";
import type { Charge } from "../store/charge.js";
import { NO_SLOT } from "./key-index.js";
import { rankOf, type Slots } from "./slots.js";
import { detached, storedKey } from "./stored-key.js";
import type { Table, Tables } from "./tables.js";

/** A working copy of one key's usage. Cursors are reused, so that a decision allocates none. */
export class Cursor {
  readonly usage = new Usage();

  private readonly slots: Slots;
  private readonly tables: Tables;
  private table: Table;
  private blocks: Table;
  private key = "";
  private slot = NO_SLOT;
  private dropsAtLoad = 0;

  constructor(slots: Slots, tables: Tables) {
    this.slots = slots;
    this.tables = tables;
    this.table = this.blocks = tables.blocks("");
  }

  load({ rule, key, quota }: Charge): Usage {
    const { usage } = this;
    if (this.table.rule !== rule.name || this.table.series !== quota.series) {
      this.table = this.tables.usage(rule.name, quota.series);
      this.blocks = this.tables.blocks(rule.name);
    }
    this.key = storedKey(key);
    this.slot = this.slots.find(this.table, this.key);
    this.dropsAtLoad = this.slots.drops;
    if (this.slot === NO_SLOT) usage.expiresAt = -Infinity;
    else this.slots.read(this.slot, usage);
    usage.blockedUntil = this.blocks.size === 0 ? -Infinity : this.blockedUntil();
    return usage;
  }

  save(charge: Charge, now: number): void {
    let slot = this.currentSlot();
    if (slot === NO_SLOT) slot = this.slots.allocate(this.table, detached(this.key), now);
    this.slots.write(slot, this.usage, rankOf(this.usage.counted, charge.quota.capacity));
  }

  setRank(rank: number): void {
    const slot = this.currentSlot();
    if (slot !== NO_SLOT) this.slots.setRank(slot, rank);
  }

  private blockedUntil(): number {
    const slot = this.slots.find(this.blocks, this.key);
    return slot === NO_SLOT ? -Infinity : this.slots.expiryOf(slot);
  }

  /** Making room for an earlier charge of the same call may have dropped this one's key. */
  private currentSlot(): number {
    return this.dropsAtLoad === this.slots.drops
      ? this.slot
      : this.slots.find(this.table, this.key);
  }
}
