import type { Charge, Quota } from "@headgate/core";
import { flag, long, short } from "./digits.js";
import { type KeyNames, pagesName, usageName } from "./key-names.js";
import { OPERATION, UNLIMITED } from "./wire.js";

/** An operation and the numbers that it needs. The items of a call mostly share a few of these. */
interface Terms {
  readonly operation: number;
  readonly isShadow: boolean;
  readonly amount: number;
  readonly quota: Pick<Quota, "series" | "limit" | "capacity">;
  readonly blockFor: number;
}

/** One of a client's keys in this call. */
interface ListedKey {
  readonly rule: string;
  /** Set for the pages of a log. */
  readonly series: number | undefined;
  readonly number: number;
  readonly next: ListedKey | undefined;
}

const NO_QUOTA = { series: 0, limit: 0, capacity: 0 };

export function hasLog({ algorithm }: Quota): boolean {
  return algorithm.name === "sliding-log" || algorithm.name === "concurrency";
}

/**
 * What one run of the script is given: its keys, each once, and a text of terms and then of items.
 * An item is the numbers of its key and its terms, and whether it ends its request. A log's goes on
 * with the key of its pages and whether it is watched, and a correction or renewal ends in a time.
 */
export class Input {
  readonly keys: string[] = [];

  readonly #names: KeyNames;
  /** By stem, since a whole name is a new string that would have to be hashed. */
  readonly #listed = new Map<string, ListedKey>();
  readonly #terms: Terms[] = [];
  #termsText = "";
  #items = "";

  constructor(names: KeyNames) {
    this.#names = names;
  }

  get text(): string {
    return short(this.#terms.length) + this.#termsText + this.#items;
  }

  /** Of a log that is watched, the reply shows the oldest charges, as it does after a refusal. */
  charge(
    operation: number,
    charge: Charge,
    amount: number,
    isLast: boolean,
    isWatched: boolean,
  ): void {
    const { rule, quota } = charge;
    const stem = this.#names.stem(charge.key);
    const terms = { operation, isShadow: rule.shadow, amount, quota, blockFor: rule.blockFor };
    this.#item(this.#keyNumber(stem, rule.name), terms, isLast);
    if (hasLog(quota)) {
      this.#items += short(this.#keyNumber(stem, rule.name, quota.series)) + flag(isWatched);
    }
    if (operation > OPERATION.peek) this.#items += long(charge.at);
  }

  order(operation: number, rule: string, key: string, duration: number): void {
    const terms = { operation, isShadow: false, amount: duration, quota: NO_QUOTA, blockFor: 0 };
    this.#item(this.#keyNumber(this.#names.stem(key), rule), terms, true);
  }

  #item(key: number, terms: Terms, isLast: boolean): void {
    this.#items += short(key) + short(this.#termsNumber(terms)) + flag(isLast);
  }

  #keyNumber(stem: string, rule: string, series?: number): number {
    const next = this.#listed.get(stem);
    for (let listed = next; listed !== undefined; listed = listed.next) {
      if (listed.rule === rule && listed.series === series) return listed.number;
    }
    const name = series === undefined ? usageName(stem, rule) : pagesName(stem, rule, series);
    const number = this.keys.push(name);
    this.#listed.set(stem, { rule, series, number, next });
    return number;
  }

  #termsNumber(terms: Terms): number {
    for (let index = 0; index < this.#terms.length; index++) {
      if (areSame(this.#terms[index], terms)) return index + 1;
    }
    this.#termsText += spell(terms);
    return this.#terms.push(terms);
  }
}

function areSame(a: Terms, b: Terms): boolean {
  return (
    a.operation === b.operation &&
    a.isShadow === b.isShadow &&
    a.amount === b.amount &&
    a.quota.series === b.quota.series &&
    a.quota.limit === b.quota.limit &&
    a.quota.capacity === b.quota.capacity &&
    a.blockFor === b.blockFor
  );
}

function spell({ operation, isShadow, amount, quota, blockFor }: Terms): string {
  return (
    short(operation) +
    flag(isShadow) +
    long(amount) +
    long(quota.series) +
    long(Math.min(quota.limit, UNLIMITED)) +
    long(Math.min(quota.capacity, UNLIMITED)) +
    long(blockFor)
  );
}
