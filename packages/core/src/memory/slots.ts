import type { Usage } from "../algorithms/usage.js";
import { hashIn, KeyIndex } from "./key-index.js";
import { Page } from "./page.js";
import { detached } from "./stored-key.js";
import type { Table, Tables } from "./tables.js";

const PAGE_BITS = 10;
const PAGE_SIZE = 1 << PAGE_BITS;
const ROW_MASK = PAGE_SIZE - 1;

// A full store gives up the key of lowest rank. Ranks 1 to 101 are 0% to 100% of a quota used.
const FREE = 0;
export const REFUSED_RANK = 102;

export function rankOf(used: number, capacity: number): number {
  return used >= capacity ? 101 : 1 + Math.floor((100 * used) / capacity);
}

/** Bounds the pause of one sweep. The next goes on where it stopped. */
const MOST_PAGES_PER_SWEEP = 64;
/** While there is room, an expired key keeps its slot this long, since many come straight back. */
const GRACE_MS = 10_000;

/** Hands out at most `maxKeys` slots, and chooses the key to drop when none is left. */
export class Slots {
  size = 0;
  /** Keys dropped for room before they had expired. */
  evictions = 0;
  /** Keys dropped for any reason. A slot number is good only while this stays the same. */
  drops = 0;

  private readonly maxKeys: number;
  private readonly tables: Tables;
  private readonly pages: Page[] = [];
  private readonly index: KeyIndex;
  private readonly free: number[] = [];
  private readonly keysByRank = new Int32Array(REFUSED_RANK + 1);
  /** No page's is sooner. It spares a store under a flood from looking at every page for each key. */
  private earliestExpiry = Infinity;
  private nextPageToSweep = 0;
  private lastEvicted = -1;

  constructor(maxKeys: number, tables: Tables) {
    this.maxKeys = maxKeys;
    this.tables = tables;
    this.index = new KeyIndex(maxKeys, this);
  }

  hashOf(key: string): number {
    return this.index.hashOf(key);
  }

  /** `NO_SLOT` if the key has none. */
  find(table: Table, key: string, keyHash: number): number {
    return this.index.find(hashIn(table.id, keyHash), key);
  }

  keyOf(slot: number): string | undefined {
    return this.pages[slot >> PAGE_BITS].keys[slot & ROW_MASK];
  }

  read(slot: number, usage: Usage): void {
    this.pages[slot >> PAGE_BITS].read(slot & ROW_MASK, usage);
  }

  write(slot: number, usage: Usage, rank: number): void {
    const page = this.pages[slot >> PAGE_BITS];
    const row = slot & ROW_MASK;
    page.write(row, usage);
    if (rank !== page.ranks[row]) this.setRank(slot, rank);
    if (usage.expiresAt < page.earliestExpiry) this.noteEarliest(page, usage);
  }

  expiryOf(slot: number): number {
    return this.pages[slot >> PAGE_BITS].expiryOf(slot & ROW_MASK);
  }

  setRank(slot: number, rank: number): void {
    const { ranks } = this.pages[slot >> PAGE_BITS];
    this.keysByRank[ranks[slot & ROW_MASK]]--;
    this.keysByRank[rank]++;
    ranks[slot & ROW_MASK] = rank;
  }

  /** Gives a slot to a key that has none. The caller writes its usage. */
  allocate(table: Table, key: string, keyHash: number, now: number): number {
    if (this.free.length === 0) this.makeRoom(now);
    const slot = this.free.pop() as number;
    const page = this.pages[slot >> PAGE_BITS];
    page.keys[slot & ROW_MASK] = detached(key);
    page.tableIds[slot & ROW_MASK] = table.id;
    this.index.add(hashIn(table.id, keyHash), slot);
    table.size++;
    this.size++;
    return slot;
  }

  drop(slot: number): void {
    const page = this.pages[slot >> PAGE_BITS];
    const row = slot & ROW_MASK;
    const table = this.tables.byId[page.tableIds[row]];
    this.index.remove(hashIn(table.id, this.hashOf(page.keys[row] as string)), slot);
    table.size--;
    page.clear(row);
    this.setRank(slot, FREE);
    this.free.push(slot);
    this.size--;
    this.drops++;
  }

  private noteEarliest(page: Page, { expiresAt }: Usage): void {
    page.earliestExpiry = expiresAt;
    this.earliestExpiry = Math.min(this.earliestExpiry, expiresAt);
  }

  private makeRoom(now: number): void {
    const isFull = this.size === this.maxKeys;
    this.sweep(isFull ? now : now - GRACE_MS);
    if (this.free.length > 0) return;
    if (isFull) this.evict();
    else this.addPage();
  }

  private addPage(): void {
    const first = this.pages.length * PAGE_SIZE;
    const end = Math.min(first + PAGE_SIZE, this.maxKeys);
    this.pages.push(new Page(end - first));
    for (let slot = end - 1; slot >= first; slot--) this.free.push(slot);
  }

  private sweep(cutoff: number): void {
    if (this.earliestExpiry > cutoff) return;
    const { pages } = this;
    let earliest = Infinity;
    let swept = 0;
    for (let seen = 0; seen < pages.length; seen++) {
      const index = this.nextPageToSweep;
      this.nextPageToSweep = index + 1 === pages.length ? 0 : index + 1;
      if (pages[index].earliestExpiry <= cutoff) {
        this.sweepPage(index, cutoff);
        if (this.free.length > 0 || ++swept === MOST_PAGES_PER_SWEEP) return;
      }
      earliest = Math.min(earliest, pages[index].earliestExpiry);
    }
    this.earliestExpiry = earliest;
  }

  private sweepPage(index: number, cutoff: number): void {
    const page = this.pages[index];
    let earliest = Infinity;
    for (let row = 0; row < page.ranks.length; row++) {
      if (page.ranks[row] === FREE) continue;
      const expiry = page.expiryOf(row);
      if (expiry <= cutoff) this.drop(index * PAGE_SIZE + row);
      else if (expiry < earliest) earliest = expiry;
    }
    page.earliestExpiry = earliest;
  }

  /** Goes round the slots, so that among keys of equal rank the newest is dropped last. */
  private evict(): void {
    let lowest = FREE + 1;
    while (this.keysByRank[lowest] === 0) lowest++;
    let index = (this.lastEvicted + 1) >> PAGE_BITS;
    let row = this.pages[index]?.ranks.indexOf(lowest, (this.lastEvicted + 1) & ROW_MASK) ?? -1;
    while (row === -1) {
      index = index + 1 < this.pages.length ? index + 1 : 0;
      row = this.pages[index].ranks.indexOf(lowest);
    }
    this.lastEvicted = index * PAGE_SIZE + row;
    this.drop(this.lastEvicted);
    this.evictions++;
  }
}
