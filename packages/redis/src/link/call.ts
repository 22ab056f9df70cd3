import { randomUUID } from "node:crypto";
import type { Charge, Quota } from "@headgate/core";
import type { KeyNames } from "./key-names.js";
import type { Reply } from "./reply.js";
import { FLAG, OPERATION } from "./wire.js";

/** One thing asked of Redis. Exactly one of `read` and `fail` follows. */
export interface Operation {
  write(call: Call): void;
  read(reply: Reply): void;
  fail(reason: string): void;
}

type OperationName = keyof typeof OPERATION;

/** Small calls let this process fill the next while Redis works on the last. */
const MOST_OPERATIONS = 32;
/** Keeps a call far below 5 ms of Redis's time. A charge weighs 1, and one with a log more. */
const MOST_WEIGHT = 160;
const LOG_WEIGHT = 8;
const HEADER_BYTES = 24;
const LONGEST_ITEM = 56;

export function hasLog({ algorithm }: Quota): boolean {
  return algorithm.name === "sliding-log" || algorithm.name === "concurrency";
}

/**
 * The operations that share one run of the script, and one promise. Its input is a header and a row
 * of items: operation, flags, the numbers of two keys and of a quota, and an amount. A quota is
 * spelled out after the first item that uses it, and a correction or renewal ends in a time.
 */
export class Call {
  readonly keys: string[] = [];
  /** Resolves when every operation has its answer, from Redis or for want of it. */
  readonly done: Promise<void>;
  readonly openedAt: number = performance.now();
  isDone = false;

  readonly #names: KeyNames;
  readonly #operations: Operation[] = [];
  readonly #keyNumbers = new Map<string, number>();
  /** The first charge with each quota and rule. */
  readonly #samples: Charge[] = [];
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
    readonly shard: string,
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

  /** Has the script leave a key behind, by which it knows this call if the client resends it. */
  mark(): void {
    this.#needsMark = true;
  }

  charge(name: OperationName, charge: Charge, amount: number, flags = 0): void {
    const { rule, key, quota } = charge;
    const usageKey = this.#keyNumber(this.#names.usage(rule.name, key));
    const isLog = hasLog(quota);
    const pagesKey = isLog ? this.#keyNumber(this.#names.pages(rule.name, key, quota.series)) : 0;
    const sample = this.#samples.findIndex((each) => each.quota === quota && each.rule === rule);
    this.#item(
      name,
      flags + (rule.shadow ? FLAG.shadow : 0),
      usageKey,
      pagesKey,
      sample + 1,
      amount,
    );
    this.#weight += isLog ? LOG_WEIGHT : 1;
    if (sample !== -1) return;
    this.#samples.push(charge);
    for (const value of [quota.series, quota.limit, quota.capacity, rule.blockFor])
      this.number(value);
  }

  order(name: "reset" | "block", rule: string, key: string, duration: number): void {
    this.#item(name, 0, this.#keyNumber(this.#names.usage(rule, key)), 0, 0, duration);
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

  #keyNumber(name: string): number {
    const known = this.#keyNumbers.get(name);
    if (known !== undefined) return known;
    this.#keyNumbers.set(name, this.keys.push(name));
    return this.keys.length;
  }

  #item(
    name: OperationName,
    flags: number,
    usageKey: number,
    pagesKey: number,
    quota: number,
    amount: number,
  ): void {
    this.#reserve(LONGEST_ITEM);
    const bytes = this.#bytes;
    bytes[this.#length++] = OPERATION[name];
    bytes[this.#length++] = flags;
    this.#length = bytes.writeUInt16LE(usageKey, this.#length);
    this.#length = bytes.writeUInt16LE(pagesKey, this.#length);
    this.#length = bytes.writeUInt16LE(quota, this.#length);
    this.number(amount);
    if (OPERATION[name] > OPERATION.peek) this.mark();
  }

  #reserve(bytes: number): void {
    if (this.#length + bytes <= this.#bytes.length) return;
    const larger = Buffer.allocUnsafe(3 * (this.#length + bytes));
    this.#bytes.copy(larger, 0, 0, this.#length);
    this.#bytes = larger;
  }
}
