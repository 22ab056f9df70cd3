import type { Charge, Quota, Store } from "@headgate/core";
import { Demand } from "./demand.js";
import { handBack, type Offer, requestLease } from "./lease.js";

/** A lease for fewer calls than this is not worth its round trip. */
const FEWEST_CALLS = 4;
/** A fixed window does not refill, so a lease takes at most this share of what it has left. */
const TAPER = 1 / 8;
/** How long calls wait for a lease before they ask the store themselves. */
const PATIENCE_MS = 50;

/** What all accounts of one `localSync` share. */
export interface Ledger {
  readonly store: Store;
  /** Takes background work, which never rejects, for `close` to wait on. */
  track(work: Promise<void>): void;
  forget(rule: string, key: string): void;
}

/** Units taken from the shared store. Times here and below are `performance.now()`. */
export interface Lease {
  readonly grant: Charge;
  readonly until: number;
  readonly resetAt: number;
  left: number;
}

/** The store had too little, so calls are refused here for a while without asking again. */
interface Shortage {
  readonly refusal: Charge["refusal"];
  readonly until: number;
  readonly retryAt: number;
  readonly resetAt: number;
  /** Units to refuse past `retryAt`, so that the next request finds enough for a lease. */
  toRefuse: number;
}

/** One key's standing in this process, under one rule and quota. */
export class Account {
  readonly quota: Quota;

  readonly #ledger: Ledger;
  readonly #period: number;
  readonly #largestLease: number;
  readonly #demand: Demand;
  readonly #timer: NodeJS.Timeout;
  #lease: Lease | undefined;
  #shortage: Shortage | undefined;
  #request: Promise<void> | undefined;
  /** After the store has failed, no lease is requested before this time. */
  #quietUntil = 0;

  constructor(ledger: Ledger, { rule, key, quota }: Charge, period: number, largestLease: number) {
    this.quota = quota;
    this.#ledger = ledger;
    this.#period = period;
    this.#largestLease = largestLease;
    this.#demand = new Demand(period);
    this.#timer = setInterval(() => {
      if (this.#demand.hasEnded(performance.now())) ledger.forget(rule.name, key);
      else this.#endLease();
    }, period).unref();
  }

  /** Notes a call. Gives a promise if the call should wait for a lease that is on its way. */
  expect(charge: Charge, now: number): Promise<void> | undefined {
    const { cost } = charge;
    this.#demand.add(cost, now);
    if (this.#leaseFor(cost, now) || this.#shortageAt(now) || now < this.#quietUntil) return;
    const wanted = this.#leaseSize(cost, now);
    if (wanted > 0) this.#request ??= this.#renew(charge, wanted, now);
    return this.#request;
  }

  /** Fills in the charge's results, spending nothing. False if only the store can say. */
  judge(charge: Charge, now: number): boolean {
    const lease = this.#leaseFor(charge.cost, now);
    if (lease !== undefined) {
      charge.at = lease.grant.at;
      charge.remaining = lease.grant.remaining + lease.left;
      charge.resetMs = Math.max(0, Math.ceil(lease.resetAt - now));
      return true;
    }
    const shortage = this.#shortageAt(now);
    if (shortage === undefined || charge.cost * FEWEST_CALLS > this.#largestLease) return false;
    shortage.toRefuse -= charge.cost;
    charge.refusal = shortage.refusal;
    charge.retryAfterMs = Math.ceil(Math.max(shortage.retryAt, shortage.until) - now);
    charge.resetMs = Math.max(charge.retryAfterMs, Math.ceil(shortage.resetAt - now));
    return true;
  }

  /** Spends a charge that `judge` has just admitted. */
  spend(charge: Charge): Lease {
    const lease = this.#lease as Lease;
    lease.left -= charge.cost;
    charge.remaining -= charge.cost;
    charge.spent = true;
    return lease;
  }

  /** Undoes `spend`, for a call that another rule refused. */
  unspend(charge: Charge, lease: Lease): void {
    charge.remaining += charge.cost;
    charge.spent = false;
    if (lease === this.#lease) lease.left += charge.cost;
    else this.#handBack(lease.grant, charge.cost);
  }

  forgetShortage(): void {
    this.#shortage = undefined;
  }

  /** Hands back what it holds, and whatever a request under way still brings. */
  close(): void {
    clearInterval(this.#timer);
    this.#quietUntil = Infinity;
    this.#shortage = undefined;
    this.#endLease();
  }

  #leaseFor(cost: number, now: number): Lease | undefined {
    const lease = this.#lease;
    return lease !== undefined && cost <= lease.left && now < lease.until ? lease : undefined;
  }

  #shortageAt(now: number): Shortage | undefined {
    const shortage = this.#shortage;
    if (shortage === undefined || now >= shortage.until) return undefined;
    return now < shortage.retryAt || shortage.toRefuse > 0 ? shortage : undefined;
  }

  #leaseSize(cost: number, now: number): number {
    const fewest = cost * FEWEST_CALLS;
    const size = Math.min(this.#largestLease, this.#demand.forecast(cost));
    if (size < fewest) return 0;
    const last = this.#lease;
    if (!this.#isFixed || last === undefined || now >= last.resetAt) return size;
    return Math.max(fewest, Math.min(size, Math.floor(last.grant.remaining * TAPER)));
  }

  get #isFixed(): boolean {
    return this.quota.algorithm.name === "fixed-window";
  }

  #renew(charge: Charge, wanted: number, askedAt: number): Promise<void> {
    this.#endLease();
    return new Promise((resolve) => {
      const patience = setTimeout(resolve, PATIENCE_MS).unref();
      const work = requestLease(this.#ledger.store, charge, wanted).then((offer) => {
        clearTimeout(patience);
        this.#request = undefined;
        this.#accept(offer, wanted, askedAt);
        resolve();
      });
      this.#ledger.track(work);
    });
  }

  #accept({ grant, shortage }: Offer, wanted: number, askedAt: number): void {
    if (this.#quietUntil === Infinity) {
      if (grant !== undefined) this.#handBack(grant, grant.cost);
      return;
    }
    const now = performance.now();
    const until = now + this.#period;
    if (grant === undefined && shortage === undefined) this.#quietUntil = until;
    if (grant !== undefined) {
      // The store read its clock after `askedAt` and rounded it down, so this is never too late.
      const windowEnd = this.#isFixed ? askedAt + grant.resetMs - 1 : Infinity;
      const resetAt = now + grant.resetMs;
      this.#lease = { grant, left: grant.cost, until: Math.min(until, windowEnd), resetAt };
      this.#timer.refresh();
    }
    this.#shortage = shortage && {
      refusal: shortage.refusal ?? "limit",
      until: Math.min(until, askedAt + shortage.resetMs),
      retryAt: now + shortage.retryAfterMs,
      resetAt: now + shortage.resetMs,
      toRefuse: wanted,
    };
  }

  #endLease(): void {
    const lease = this.#lease;
    this.#lease = undefined;
    if (lease !== undefined && lease.left > 0) this.#handBack(lease.grant, lease.left);
  }

  #handBack(grant: Charge, units: number): void {
    this.#ledger.track(handBack(this.#ledger.store, grant, units));
  }
}
