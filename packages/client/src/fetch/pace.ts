import type { QuotaReading } from "./quota-headers.js";
import { Refills } from "./refills.js";
import { Trial } from "./trial.js";

/** A request that is still unanswered after this long has been counted, and holds back no other. */
const PATIENCE_MS = 1000;
/** For a server that says what is left, but not until when. */
const ASSUMED_RESET_MS = 1000;
/** How often a pause too long to sit out is put to the test, so that a wrong one cannot last. */
const RECHECK_MS = 60_000;

/** A request on its way. */
export interface Flight {
  /** Counts from 1. */
  readonly number: number;
  /** Requests that the server has surely counted before it. */
  readonly countedBefore: number;
}

export interface Hold {
  readonly ms: number;
  /** False if an answer on its way may shorten it. */
  readonly isFirm: boolean;
}

/**
 * Works out from one origin's answers when the next request may leave. It numbers the requests
 * and keeps the highest number that the server has room for, which takes those in flight into
 * account whatever order they are answered in. Past that number it waits for a reset and sends one
 * probe, because a reset promises more quota but not how much. It reads no clock.
 */
export class Pace {
  readonly #refills = new Refills();
  readonly #trial = new Trial();
  #sent = 0;
  #sentAt = 0;
  #counted = 0;
  /** All requests up to this number are in `counted`, whether they have ended or not. */
  #countedUpTo = 0;
  #roomUpTo = Infinity;
  /** Whether `roomUpTo` comes from the server's figures, and not from trial. */
  #isStated = false;
  #limit: number | undefined;
  #resetAt = 0;
  #newestRead = 0;
  #awaitedUntil = 0;
  #pausedUntil = 0;
  #recheckAt = 0;
  #sentAtPause = 0;

  hold(now: number, maxWait: number): Hold {
    const paused = this.#pausedUntil - now;
    if (paused > 0 && (paused <= maxWait || now < this.#recheckAt)) {
      return { ms: paused, isFirm: true };
    }
    if (this.#sent < this.#roomUpTo) return { ms: 0, isFirm: true };
    const toRefill = Math.min(this.#resetAt, this.#refills.next(this.#sent)) - now;
    // The quota may be another route's. Rather than fail the call unasked, let the server say.
    const ms = Math.max(0, toRefill > maxWait ? 0 : toRefill, this.#awaitedUntil - now);
    return { ms, isFirm: this.#counted === this.#sent };
  }

  send(now: number): Flight {
    if (now - this.#sentAt >= PATIENCE_MS) this.#counted = this.#countedUpTo = this.#sent;
    if (this.#sent === this.#sentAtPause) this.#trial.restart();
    this.#sentAt = now;
    this.#refills.pass(now, this.#sent >= this.#roomUpTo);
    this.#awaitedUntil = now + PATIENCE_MS;
    this.#recheckAt = now + RECHECK_MS;
    return { number: ++this.#sent, countedBefore: this.#counted };
  }

  /** The request ended, with or without an answer. */
  end({ number }: Flight): void {
    if (number > this.#countedUpTo) this.#counted++;
    if (number === this.#sent) this.#awaitedUntil = 0;
  }

  /** The server asked for a pause. */
  pause(length: number, now: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, now + length);
    this.#resetAt = this.#pausedUntil;
    this.#recheckAt = now + RECHECK_MS;
    this.#sentAtPause = this.#sent;
    this.#roomUpTo = this.#sent;
    this.#awaitedUntil = 0;
    this.#refills.clear();
  }

  /** The server answered without asking for a pause. */
  learn(flight: Flight, quota: QuotaReading | undefined, now: number): void {
    this.#trial.countPass();
    if (flight.number <= this.#sentAtPause) return;
    if (this.#pausedUntil > now) this.#resetAt = this.#pausedUntil = now;
    if (quota !== undefined) this.#read(flight, quota, now);
    else if (now < this.#resetAt) this.#roomUpTo++;
    else {
      const start = this.#sentAtPause;
      this.#roomUpTo = start + this.#trial.widen(this.#roomUpTo - start, flight.number - start);
      this.#isStated = false;
    }
  }

  #read({ number, countedBefore }: Flight, quota: QuotaReading, now: number): void {
    const { remaining, limit, resetMs = ASSUMED_RESET_MS } = quota;
    const atLeast = countedBefore + 1 + remaining;
    this.#roomUpTo = this.#isStated ? Math.max(this.#roomUpTo, atLeast) : atLeast;
    this.#isStated = true;
    if (number > this.#newestRead) {
      this.#newestRead = number;
      // Less than we thought, if others spend from the same quota.
      this.#roomUpTo = Math.min(this.#roomUpTo, this.#sent + remaining);
      this.#resetAt = now + resetMs;
      if (limit !== this.#limit) this.#refills.clear();
      this.#limit = limit;
    }
    if (limit !== this.#limit) return;
    const counted = Math.min(this.#roomUpTo - remaining, this.#sent);
    this.#refills.add(now + resetMs, counted + Math.max(limit ?? 0, remaining + 1));
  }
}
