import {
  type Charge,
  type Correction,
  type Logger,
  type MaybePromise,
  OptionError,
  type Store,
  stopsCall,
} from "@headgate/core";
import type { Account } from "./account.js";
import { Accounts } from "./accounts.js";
import { type LocalSyncOptions, parseSettings, type Settings } from "./options.js";

/**
 * Answers busy keys from memory. Each process leases a small part of such a key's quota from the
 * shared store, spends it without a round trip, and hands back what it did not need.
 *
 * @example
 * const store = localSync(redisStore({ client }), { interval: "1s" });
 */
export function localSync(store: Store, options: LocalSyncOptions = {}): LocalSyncStore {
  if (typeof store?.consume !== "function") {
    throw new OptionError(["store"], store, "Give the store to wrap: localSync(redisStore(…)).");
  }
  return new LocalSyncStore(store, parseSettings(options));
}

/** The account of each charge in a call, where it has one. */
type AccountList = readonly (Account | undefined)[];

export class LocalSyncStore implements Store {
  readonly synchronous = false;

  readonly #store: Store;
  readonly #accounts: Accounts;
  /** The global is a getter, which takes half as long as reading the clock. */
  readonly #performance = performance;

  constructor(store: Store, settings: Settings) {
    this.#store = store;
    this.#accounts = new Accounts(store, settings);
  }

  /** Keys followed in this process, busy or not. */
  get size(): number {
    return this.#accounts.size;
  }

  consume(charges: readonly Charge[]): MaybePromise<void> {
    return charges.length === 1 ? this.#consumeOne(charges) : this.#consumeAll(charges);
  }

  peek(charges: readonly Charge[]): MaybePromise<void> {
    return this.#store.peek(charges);
  }

  correct(corrections: readonly Correction[]): MaybePromise<void> {
    for (const { charge, amount } of corrections) {
      if (amount < 0) this.#accounts.find(charge.rule.name, charge.key)?.forgetShortage();
    }
    return this.#store.correct(corrections);
  }

  renew(charges: readonly Charge[]): MaybePromise<void> {
    return this.#store.renew(charges);
  }

  reset(rule: string, key: string): MaybePromise<void> {
    this.#accounts.forget(rule, key);
    return this.#store.reset(rule, key);
  }

  block(rule: string, key: string, duration: number): MaybePromise<void> {
    this.#accounts.forget(rule, key);
    return this.#store.block(rule, key, duration);
  }

  useLogger(logger: Logger): void {
    this.#store.useLogger?.(logger);
  }

  /** Hands back every lease. Later calls go straight to the wrapped store, which stays open. */
  close(): Promise<void> {
    return this.#accounts.close();
  }

  /** A lone charge has no others to agree with, and so needs no lists. */
  #consumeOne(charges: readonly Charge[]): MaybePromise<void> {
    const charge = charges[0];
    const account = this.#accounts.for(charge);
    if (account === undefined) return this.#store.consume(charges);
    const now = this.#performance.now();
    const lease = account.expect(charge, now);
    if (lease !== undefined) return this.#decideAfter([lease], charges, [account]);
    if (!account.judge(charge, now)) return this.#store.consume(charges);
    if (charge.refusal === undefined) account.spend(charge);
  }

  #consumeAll(charges: readonly Charge[]): MaybePromise<void> {
    const now = this.#performance.now();
    const accounts = charges.map((charge) => this.#accounts.for(charge));
    const leases = charges
      .map((charge, i) => accounts[i]?.expect(charge, now))
      .filter((lease) => lease !== undefined);
    if (leases.length === 0) return this.#decide(charges, accounts, now);
    return this.#decideAfter(leases, charges, accounts);
  }

  async #decideAfter(
    leases: Promise<void>[],
    charges: readonly Charge[],
    accounts: AccountList,
  ): Promise<void> {
    await Promise.all(leases);
    await this.#decide(charges, accounts, this.#performance.now());
  }

  #decide(charges: readonly Charge[], accounts: AccountList, now: number): MaybePromise<void> {
    let remote: Charge[] | undefined;
    for (let i = 0; i < charges.length; i++) {
      if (!accounts[i]?.judge(charges[i], now)) remote = [...(remote ?? []), charges[i]];
    }
    if (remote?.length === charges.length) return this.#store.consume(charges);
    if (charges.some(stopsCall)) return remote && this.#leaveToStore(charges);
    if (remote !== undefined) return this.#spendWithStore(charges, accounts, remote);
    for (let i = 0; i < charges.length; i++) accounts[i]?.spend(charges[i]);
  }

  /**
   * An exact rule may have a longer wait or a block to start, so the store is needed anyway. Given
   * the whole call, it can also remember the refusal.
   */
  #leaveToStore(charges: readonly Charge[]): MaybePromise<void> {
    for (const charge of charges) {
      charge.refusal = undefined;
      charge.retryAfterMs = 0;
    }
    return this.#store.consume(charges);
  }

  /** Sets the local part aside first, so that it is still there when the store has agreed. */
  async #spendWithStore(
    charges: readonly Charge[],
    accounts: AccountList,
    remote: readonly Charge[],
  ): Promise<void> {
    const leases = charges.map((charge, i) =>
      remote.includes(charge) ? undefined : accounts[i]?.spend(charge),
    );
    let isAdmitted = false;
    try {
      await this.#store.consume(remote);
      isAdmitted = !remote.some(stopsCall);
    } finally {
      for (const [i, lease] of leases.entries()) {
        if (lease !== undefined && !isAdmitted) accounts[i]?.unspend(charges[i], lease);
      }
    }
  }
}
