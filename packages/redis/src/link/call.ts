import { randomUUID } from "node:crypto";
import type { Charge, Quota } from "@headgate/core";
import type { KeyNames } from "./key-names.js";
import type { Reply } from "./reply.js";
import { CHARGE, OPERATION } from "./wire.js";

/** One thing asked of Redis. Exactly one of `read` and `fail` follows. */
export interface Operation {
  write(call: Call): void;
  read(reply: Reply): void;
  fail(reason: string): void;
}

/** Small calls let this process fill the next while Redis works on the last. */
const MOST_OPERATIONS = 32;
/** Keeps a call far below 5 ms of Redis's time. A charge weighs 1, and one with a log more. */
const MOST_WEIGHT = 160;
const LOG_WEIGHT = 10;
const HEADER_BYTES = 24;
/** A charge with its quota and two further numbers. */
const LONGEST_ITEM = 64;

export function hasLog({ algorithm }: Quota): boolean {
  return algorithm.name === "sliding-log" || algorithm.name === "concurrency";
}

/** The operations that share one run of the script, and one promise. */
export class Call {
  readonly keys: string[] = [];
  /** Resolves when every operation has its answer, from Redis or for want of it. */
  readonly done: Promise<void>;
  isDone = false;

  readonly #names: KeyNames;
  readonly #operations: Operation[] = [];
  readonly #quotas = new Map<Quota, number>();
  #bytes = Buffer.allocUnsafe(256);
  #length = HEADER_BYTES;
  #weight = 0;
  #needsMark = false;
  #resolve!: () => void;
  #reject!: (error: unknown) => void;

  /** `key` is that of any client in the call. `testTime` replaces the time of Redis. */
  constructor(
    names: KeyNames,
    readonly key: string,
    readonly testTime: number | undefined,
  ) {
    this.#names = names;
    this.done = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get isFull(): boolean {
    return this.#operations.length >= MOST_OPERATIONS || this.#weight >= MOST_WEIGHT;
  }

  add(operation: Operation): void {
    this.#operations.push(operation);
    operation.write(this);
  }

  begin(name: keyof typeof OPERATION, charges = 0): void {
    this.#reserve((charges + 1) * LONGEST_ITEM);
    this.#bytes[this.#length++] = OPERATION[name];
    this.#length = this.#bytes.writeUInt16LE(charges, this.#length);
    if (OPERATION[name] > OPERATION.peek) this.mark();
  }

  /** Has the script leave a key behind, by which it knows this call if the client resends it. */
  mark(): void {
    this.#needsMark = true;
  }

  charge({ rule, key, quota, cost }: Charge, isWatched = false): void {
    const flags = (isWatched ? CHARGE.watched : 0) + (rule.shadow ? CHARGE.shadow : 0);
    this.#bytes[this.#length++] = flags;
    this.number(cost);
    this.number(rule.blockFor);
    this.#quota(quota);
    this.usageKey(rule.name, key);
    if (hasLog(quota)) this.keys.push(this.#names.pages(rule.name, key, quota.series));
    this.#weight += hasLog(quota) ? LOG_WEIGHT : 1;
  }

  usageKey(rule: string, key: string): void {
    this.keys.push(this.#names.usage(rule, key));
  }

  number(value: number): void {
    this.#length = this.#bytes.writeDoubleLE(value, this.#length);
  }

  /** Ends the list of keys. Nothing may be added afterwards. */
  seal(): void {
    if (this.#needsMark) this.keys.push(this.#names.mark(this.key, randomUUID()));
  }

  /** The script's argument. Past `deadline`, on the clock of Redis, the script does nothing. */
  argument(deadline: number, markFor: number): Buffer {
    this.#bytes.writeDoubleLE(deadline, 0);
    this.#bytes.writeDoubleLE(this.#needsMark ? markFor : 0, 8);
    this.#bytes.writeDoubleLE(this.testTime ?? Infinity, 16);
    return this.#bytes.subarray(0, this.#length);
  }

  /** Takes the reply, or the reason why there is none. */
  finish(outcome: Reply | string): void {
    this.isDone = true;
    try {
      for (const operation of this.#operations) {
        if (typeof outcome === "string") operation.fail(outcome);
        else operation.read(outcome);
      }
      this.#resolve();
    } catch (error) {
      this.#reject(error);
    }
  }

  /** A quota is spelled out once in a call, and from then on goes by its number. */
  #quota(quota: Quota): void {
    const known = this.#quotas.get(quota);
    this.#length = this.#bytes.writeUInt16LE(known ?? 0, this.#length);
    if (known !== undefined) return;
    this.#quotas.set(quota, this.#quotas.size + 1);
    this.number(quota.series);
    this.number(quota.limit);
    this.number(quota.capacity);
  }

  #reserve(bytes: number): void {
    if (this.#length + bytes <= this.#bytes.length) return;
    const larger = Buffer.allocUnsafe(3 * (this.#length + bytes));
    this.#bytes.copy(larger, 0, 0, this.#length);
    this.#bytes = larger;
  }
}
