import { randomInt } from "node:crypto";
import { PAGE_BITS, type Page, ROW_MASK } from "./page.js";

export const NO_SLOT = -1;

const FIRST_CAPACITY = 16;

/**
 * Finds the slot of a key in a table: a hash table with linear probing, at most half full.
 * A `Map` would do, but as keys come and go V8 rebuilds it whole, which for 500,000 keys stops the
 * process for over 100 ms. Here a removal closes its own gap, and only growth copies anything.
 */
export class KeyIndex {
  /** Pairs of a hash and its slot. */
  private entries = emptyEntries(FIRST_CAPACITY);
  private size = 0;

  /** The seed and the odd multiplier are secret, so that no client can choose keys that collide. */
  constructor(
    private readonly pages: readonly Page[],
    private readonly seed: number = randomInt(2 ** 30),
    private readonly multiplier: number = randomInt(2 ** 29, 2 ** 30) | 1,
  ) {}

  find(table: number, key: string): number {
    const { entries, pages } = this;
    const hash = this.hashOf(table, key);
    const mask = entries.length - 2;
    for (let at = hash & mask; ; at = (at + 2) & mask) {
      const slot = entries[at + 1];
      if (slot < 0) return slot;
      if (entries[at] === hash && pages[slot >> PAGE_BITS].keys[slot & ROW_MASK] === key) {
        return slot;
      }
    }
  }

  add(table: number, key: string, slot: number): void {
    if (++this.size > this.entries.length / 4) this.grow();
    place(this.entries, this.hashOf(table, key), slot);
  }

  remove(table: number, key: string, slot: number): void {
    const { entries } = this;
    const mask = entries.length - 2;
    let gap = this.hashOf(table, key) & mask;
    while (entries[gap + 1] !== slot) gap = (gap + 2) & mask;
    // A search stops at a gap, so each later entry whose search would cross it moves into it.
    for (let at = (gap + 2) & mask; entries[at + 1] !== NO_SLOT; at = (at + 2) & mask) {
      if (((at - (entries[at] & mask)) & mask) < ((at - gap) & mask)) continue;
      entries[gap] = entries[at];
      entries[gap + 1] = entries[at + 1];
      gap = at;
    }
    entries[gap + 1] = NO_SLOT;
    this.size--;
  }

  /** Every step is one-to-one, so one key never has the same hash in two tables. */
  private hashOf(table: number, key: string): number {
    const { multiplier } = this;
    let hash = Math.imul(this.seed ^ table, multiplier);
    for (let i = 0; i < key.length; i++) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ key.charCodeAt(i), multiplier);
    }
    hash = Math.imul(hash ^ (hash >>> 16), 0x2c1b3c6d);
    return hash ^ (hash >>> 15);
  }

  private grow(): void {
    const old = this.entries;
    const entries = emptyEntries(old.length);
    for (let at = 0; at < old.length; at += 2) {
      if (old[at + 1] !== NO_SLOT) place(entries, old[at], old[at + 1]);
    }
    this.entries = entries;
  }
}

function emptyEntries(capacity: number): Int32Array {
  return new Int32Array(2 * capacity).fill(NO_SLOT);
}

function place(entries: Int32Array, hash: number, slot: number): void {
  const mask = entries.length - 2;
  let at = hash & mask;
  while (entries[at + 1] !== NO_SLOT) at = (at + 2) & mask;
  entries[at] = hash;
  entries[at + 1] = slot;
}
