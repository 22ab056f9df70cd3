import { Usage } from "../algorithms/usage.js";
import { checkFunction, checkOptionNames, checkWholeNumber } from "../options/checks.js";
import { OptionError } from "../options/option-error.js";
import { correct, judge, renew, report, spend, startBlock } from "../store/accounting.js";
import { type Charge, stopsCall } from "../store/charge.js";
import type { Correction, Store } from "../store/store.js";
import { Cursor } from "./cursor.js";
import { NO_SLOT } from "./key-index.js";
import { REFUSED_RANK, Slots } from "./slots.js";
import { storedKey } from "./stored-key.js";
import { Tables } from "./tables.js";

export interface MemoryStoreOptions {
  /** The most keys to hold, over all rules. Default 500,000. */
  maxKeys?: number;
  /** Gives the time in Unix milliseconds. Default `Date.now`. */
  clock?: () => number;
}

/** About a gigabyte, before the keys' own text. */
const HIGHEST_MAX_KEYS = 2 ** 24;

/**
 * Keeps usage in this process. It has no timers, so it needs no closing.
 *
 * @example
 * createLimiter({ limit: 100, window: "1m", store: memoryStore({ maxKeys: 1_000_000 }) });
 */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  checkOptionNames(options, ["maxKeys", "clock"], []);
  const { maxKeys = 500_000 } = options;
  return new MemoryStore(
    checkWholeNumber(maxKeys, ["maxKeys"], 1, HIGHEST_MAX_KEYS),
    checkFunction(options.clock, ["clock"]),
  );
}

export class MemoryStore implements Store {
  readonly synchronous = true;

  readonly #clock: (() => number) | undefined;
  readonly #tables = new Tables();
  readonly #slots: Slots;
  readonly #cursors: Cursor[];

  constructor(maxKeys: number, clock: (() => number) | undefined) {
    this.#clock = clock;
    this.#slots = new Slots(maxKeys, this.#tables);
    this.#cursors = [new Cursor(this.#slots, this.#tables)];
  }

  /** Keys held, with expired ones whose room has not been needed yet. */
  get size(): number {
    return this.#slots.size;
  }

  /** Keys dropped for room before they had expired. */
  get evictions(): number {
    return this.#slots.evictions;
  }

  // Long on purpose: V8 inlines nothing this long, which leaves it room to inline the callers.
  consume(charges: readonly Charge[]): void {
    const cursors = this.#cursors;
    // One charge is the usual case, and the loops below would cost it a tenth of its time.
    if (charges.length === 1) {
      const charge = charges[0];
      const cursor = this.#cursorOn(charge);
      // Read after the load, while the row is on its way from main memory.
      const now = this.#now();
      judge(charge, cursor.usage, now);
      if (charge.refusal !== undefined) this.#refuse(charge, cursor, now);
      else if (spend(charge, cursor.usage, now)) cursor.save(charge, now);
      report(charge, cursor.usage, now);
      return;
    }

    while (cursors.length < charges.length) cursors.push(new Cursor(this.#slots, this.#tables));
    const now = this.#now();
    let admitted = true;
    let key = "";
    let keyHash = 0;
    for (let i = 0; i < charges.length; i++) {
      // A request's rules often share their key.
      if (i === 0 || charges[i].key !== charges[i - 1].key) {
        key = storedKey(charges[i].key);
        keyHash = this.#slots.hashOf(key);
      }
      cursors[i].load(charges[i], key, keyHash);
      judge(charges[i], cursors[i].usage, now);
      if (stopsCall(charges[i])) admitted = false;
    }
    for (let i = 0; i < charges.length; i++) {
      const charge = charges[i];
      const cursor = cursors[i];
      if (charge.refusal !== undefined) this.#refuse(charge, cursor, now);
      else if (admitted && spend(charge, cursor.usage, now)) cursor.save(charge, now);
      report(charge, cursor.usage, now);
    }
  }

  peek(charges: readonly Charge[]): void {
    const now = this.#now();
    for (const charge of charges) {
      const { usage } = this.#cursorOn(charge);
      judge(charge, usage, now);
      report(charge, usage, now);
    }
  }

  correct(corrections: readonly Correction[]): void {
    const now = this.#now();
    for (const correction of corrections) {
      const cursor = this.#cursorOn(correction.charge);
      if (correct(correction, cursor.usage, now)) cursor.save(correction.charge, now);
    }
  }

  renew(charges: readonly Charge[]): void {
    const now = this.#now();
    for (const charge of charges) {
      const cursor = this.#cursorOn(charge);
      renew(charge, cursor.usage, now);
      cursor.save(charge, now);
    }
  }

  reset(rule: string, key: string): void {
    const stored = storedKey(key);
    for (const table of this.#tables.ofRule(rule)) {
      const slot = this.#slots.find(table, stored, this.#slots.hashOf(stored));
      if (slot !== NO_SLOT) this.#slots.drop(slot);
    }
  }

  block(rule: string, key: string, duration: number): void {
    const now = this.#now();
    this.#saveBlock(rule, key, now + duration, now);
  }

  #cursorOn(charge: Charge): Cursor {
    const cursor = this.#cursors[0];
    const key = storedKey(charge.key);
    cursor.load(charge, key, this.#slots.hashOf(key));
    return cursor;
  }

  #now(): number {
    return this.#clock === undefined ? Date.now() : readClock(this.#clock);
  }

  #refuse(charge: Charge, cursor: Cursor, now: number): void {
    cursor.markRefused();
    if (startBlock(charge, cursor.usage, now)) {
      this.#saveBlock(charge.rule.name, charge.key, cursor.usage.blockedUntil, now);
    }
  }

  /** A block is a row of its own, which expires when the block ends. */
  #saveBlock(rule: string, key: string, until: number, now: number): void {
    const blocks = this.#tables.blocks(rule);
    const stored = storedKey(key);
    const keyHash = this.#slots.hashOf(stored);
    let slot = this.#slots.find(blocks, stored, keyHash);
    if (slot === NO_SLOT) slot = this.#slots.allocate(blocks, stored, keyHash, now);
    this.#slots.write(slot, Object.assign(new Usage(), { expiresAt: until }), REFUSED_RANK);
  }
}

function readClock(clock: () => number): number {
  const time = clock();
  if (Number.isFinite(time)) return Math.floor(time);
  throw new OptionError(["clock()"], time, "Return the time in Unix milliseconds.");
}
