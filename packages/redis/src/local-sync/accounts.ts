import type { AlgorithmName, Charge, Quota, Store } from "@headgate/core";
import { Account, type Ledger } from "./account.js";
import type { Settings } from "./options.js";

/** The others promise something about the moment of each call, which a lease would blur. */
const LEASABLE: readonly AlgorithmName[] = ["token-bucket", "fixed-window", "sliding-counter"];
/** A quota whose share is below this stays exact. */
const SMALLEST_SHARE = 20;
/** Unused units must come back while their window still has time to run. */
const PERIODS_PER_WINDOW = 4;
const LONGEST_KEY = 256;

/** The keys that this process has seen lately, up to `maxKeys`. */
export class Accounts implements Ledger {
  readonly store: Store;
  size = 0;

  readonly #settings: Settings;
  readonly #byRule = new Map<string, Map<string, Account>>();
  readonly #work = new Set<Promise<void>>();
  #isClosed = false;

  constructor(store: Store, settings: Settings) {
    this.store = store;
    this.#settings = settings;
  }

  find(rule: string, key: string): Account | undefined {
    return this.#byRule.get(rule)?.get(key);
  }

  /** The charge's account, opened if need be. Undefined if it must go straight to the store. */
  for(charge: Charge): Account | undefined {
    const { rule, key, quota, cost } = charge;
    // A block must rest on an exact count, and a provisional charge comes back through the store.
    if (cost === 0 || rule.blockFor > 0 || rule.provisional || rule.shadow) return undefined;
    const account = this.find(rule.name, key);
    if (account !== undefined && isSameQuota(account.quota, quota)) return account;
    if (account !== undefined) this.forget(rule.name, key);
    return this.#open(charge);
  }

  forget(rule: string, key: string): void {
    const accounts = this.#byRule.get(rule);
    accounts?.get(key)?.close();
    if (accounts?.delete(key)) this.size--;
  }

  track(work: Promise<void>): void {
    this.#work.add(work);
    void work.then(() => this.#work.delete(work));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const [rule, accounts] of this.#byRule) {
      for (const key of accounts.keys()) this.forget(rule, key);
    }
    // A lease that was still on its way adds its own return to the work.
    while (this.#work.size > 0) await Promise.all(this.#work);
  }

  #open(charge: Charge): Account | undefined {
    const { rule, key, quota } = charge;
    const { interval, share, maxKeys } = this.#settings;
    if (this.#isClosed || this.size === maxKeys || key.length > LONGEST_KEY) return undefined;
    const largestLease = Math.floor(quota.capacity * share);
    const isLarge = largestLease >= SMALLEST_SHARE && largestLease < Infinity;
    if (!isLarge || !LEASABLE.includes(quota.algorithm.name)) return undefined;
    const period = Math.min(interval, Math.ceil(quota.window / PERIODS_PER_WINDOW));
    // Room that goes unused at the end of a sliding counter's window is lost, and not just late.
    const caution = quota.algorithm.name === "sliding-counter" ? 2 : 1;
    const account = new Account(this, charge, period, Math.floor(largestLease / caution));
    this.#byRule.set(rule.name, (this.#byRule.get(rule.name) ?? new Map()).set(key, account));
    this.size++;
    return account;
  }
}

function isSameQuota(a: Quota, b: Quota): boolean {
  return a === b || (a.series === b.series && a.limit === b.limit && a.capacity === b.capacity);
}
