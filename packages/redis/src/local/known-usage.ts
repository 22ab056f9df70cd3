import { type Charge, type Quota, Usage } from "@headgate/core";
import { detached, storedKey } from "@headgate/core/internal";
import type { Reply } from "../link/reply.js";

/** The longest that Redis's word is taken for, and so the longest that a reset elsewhere hides. */
const TRUST_FOR = 1000;
/** A key's usage is followed for this long after its last part in a refused call. */
const WATCH_FOR = 10_000;
/** A tenth is dropped at a time: finding a Set's oldest entry is slow after many deletions. */
const DROPPED_SHARE = 0.1;

/** What Redis last said of one key under one rule. Times are by `KnownUsage.now`. */
export interface Sighting {
  readonly rule: string;
  readonly key: string;
  readonly usage: Usage;
  /** Undefined when only a block is known. */
  readonly quota: Quota | undefined;
  readonly cost: number;
  readonly wasRefused: boolean;
  /** Added to the time here, gives that of Redis. */
  readonly clockOffset: number;
  readonly askedAt: number;
  readonly watchedUntil: number;
  trustedUntil: number;
  /** Whether a request has gone to Redis to bring this up to date. */
  isRefreshing: boolean;
  lastReplay: Replay | undefined;
}

/** The figures that a sighting gave at one millisecond. */
export type Replay = Pick<
  Charge,
  "rule" | "at" | "refusal" | "remaining" | "resetMs" | "retryAfterMs"
>;

/**
 * The usage of keys that took part in a refused call. Keys that were refused themselves have room
 * of their own, so a flood of new keys against a shared rule pushes none of them out.
 */
export class KnownUsage {
  readonly #clock: (() => number) | undefined;
  /** The global is a getter, which takes half as long as reading the clock. */
  readonly #performance = performance;
  readonly #most: number;
  readonly #byRule = new Map<string, Map<string, Sighting>>();
  readonly #offenders = new Set<Sighting>();
  readonly #bystanders = new Set<Sighting>();

  constructor(clock: (() => number) | undefined, most = 25_000) {
    this.#clock = clock;
    this.#most = most;
  }

  get isEmpty(): boolean {
    return this.#byRule.size === 0;
  }

  now(): number {
    return this.#clock?.() ?? this.#performance.now();
  }

  find(rule: string, key: string): Sighting | undefined {
    return this.#byRule.get(rule)?.get(storedKey(key));
  }

  /** Takes in a charge that Redis has answered. */
  learn(charge: Charge, usage: Usage, reply: Reply, callWasRefused: boolean): void {
    const before = this.find(charge.rule.name, charge.key);
    if (before !== undefined) this.#drop(before);
    const askedAt = reply.testTime ?? reply.sentAt;
    const watchedUntil = callWasRefused ? askedAt + WATCH_FOR : (before?.watchedUntil ?? -Infinity);
    if (watchedUntil <= askedAt && charge.refusal !== "block") return;
    const wasRefused = charge.refusal !== undefined;
    this.#add({
      rule: charge.rule.name,
      key: before?.key ?? detached(storedKey(charge.key)),
      usage,
      quota: charge.quota,
      cost: charge.cost,
      wasRefused,
      clockOffset: reply.testTime === undefined ? reply.serverTime - reply.receivedAt : 0,
      askedAt,
      watchedUntil,
      trustedUntil: askedAt + Math.min(TRUST_FOR, wasRefused ? charge.retryAfterMs : Infinity),
      isRefreshing: false,
      lastReplay: undefined,
    });
  }

  /** The usage in Redis has risen: what is known still serves in an outage, but not before. */
  distrust(rule: string, key: string): void {
    const sighting = this.find(rule, key);
    if (sighting !== undefined) sighting.trustedUntil = -Infinity;
  }

  /** Notes a block that this process has ordered, for use in an outage. */
  block(rule: string, key: string, duration: number): void {
    const now = this.now();
    const sighting = this.find(rule, key) ?? this.#blank(rule, key, now);
    this.#drop(sighting);
    sighting.usage.blockedUntil = Math.floor(now + sighting.clockOffset) + duration;
    this.#add({ ...sighting, wasRefused: true, trustedUntil: -Infinity });
  }

  /** The usage in Redis has fallen, so what is known would refuse too much. A block still stands. */
  forgetUsage(rule: string, key: string): void {
    const sighting = this.find(rule, key);
    if (sighting === undefined) return;
    this.#drop(sighting);
    const blockLeft = sighting.usage.blockedUntil - Math.floor(this.now() + sighting.clockOffset);
    if (blockLeft > 0) this.block(rule, key, blockLeft);
  }

  forget(rule: string, key: string): void {
    const sighting = this.find(rule, key);
    if (sighting !== undefined) this.#drop(sighting);
  }

  #blank(rule: string, key: string, now: number): Sighting {
    return {
      rule,
      key: detached(storedKey(key)),
      usage: new Usage(),
      quota: undefined,
      cost: 0,
      wasRefused: true,
      clockOffset: this.#clock === undefined ? Date.now() - now : 0,
      askedAt: now,
      watchedUntil: now,
      trustedUntil: -Infinity,
      isRefreshing: false,
      lastReplay: undefined,
    };
  }

  #add(sighting: Sighting): void {
    const group = sighting.wasRefused ? this.#offenders : this.#bystanders;
    if (group.size >= this.#most) {
      for (const oldest of group) {
        this.#drop(oldest);
        if (group.size <= this.#most * (1 - DROPPED_SHARE)) break;
      }
    }
    group.add(sighting);
    const ofRule = this.#byRule.get(sighting.rule) ?? new Map<string, Sighting>();
    this.#byRule.set(sighting.rule, ofRule.set(sighting.key, sighting));
  }

  #drop(sighting: Sighting): void {
    (sighting.wasRefused ? this.#offenders : this.#bystanders).delete(sighting);
    const ofRule = this.#byRule.get(sighting.rule);
    ofRule?.delete(sighting.key);
    if (ofRule?.size === 0) this.#byRule.delete(sighting.rule);
  }
}
