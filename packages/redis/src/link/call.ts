import { randomUUID } from "node:crypto";
import type { Charge } from "@headgate/core";
import { long } from "./digits.js";
import { hasLog, Input } from "./input.js";
import { type KeyNames, markName } from "./key-names.js";
import type { Reply } from "./reply.js";
import { OPERATION } from "./wire.js";

/** One thing asked of Redis. Exactly one of `read` and `fail` follows. */
export interface Operation {
  write(call: Call): void;
  read(reply: Reply): void;
  fail(reason: string): void;
}

type Order = "reset" | "block";

/** Small calls let this process fill the next while Redis works on the last. */
const MOST_OPERATIONS = 32;
/** Likewise, and keeps a call far below 5 ms of Redis's time. A charge weighs 1, and a log's more. */
const MOST_WEIGHT = 64;
const LOG_WEIGHT = 4;

/** The operations that share one run of the script, and one promise. */
export class Call {
  /** Resolves when every operation has its answer, from Redis or for want of it. */
  readonly done: Promise<void>;
  readonly openedAt: number = performance.now();
  isDone = false;

  readonly #names: KeyNames;
  readonly #input: Input;
  readonly #operations: Operation[] = [];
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
    this.#input = new Input(names);
    this.done = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get keys(): readonly string[] {
    return this.#input.keys;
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

  charge(
    name: Exclude<keyof typeof OPERATION, Order>,
    charge: Charge,
    amount: number,
    isLast = true,
    isWatched = false,
  ): void {
    const operation = OPERATION[name];
    this.#input.charge(operation, charge, amount, isLast, isWatched);
    this.#weight += hasLog(charge.quota) ? LOG_WEIGHT : 1;
    if (operation > OPERATION.peek) this.mark();
  }

  order(name: Order, rule: string, key: string, duration: number): void {
    this.#input.order(OPERATION[name], rule, key, duration);
    this.mark();
  }

  /** Ends the list of keys. Nothing may be added afterwards. */
  seal(): void {
    if (this.#needsMark) this.#input.keys.push(markName(this.#names.stem(this.key), randomUUID()));
  }

  /** The script's arguments. Past `deadline`, on the clock of Redis, the script does nothing. */
  arguments(deadline: number, markFor: number): (string | number)[] {
    const text = long(Math.floor(deadline)) + this.#input.text;
    if (!this.#needsMark && this.testTime === undefined) return [text];
    return [text, this.#needsMark ? markFor : "", this.testTime ?? ""];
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
}
