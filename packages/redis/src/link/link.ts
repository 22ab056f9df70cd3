import { setImmediate } from "node:timers";
import { Call, type Operation } from "./call.js";
import type { Connection, RedisClient } from "./connection.js";
import { KeyNames } from "./key-names.js";
import { type OutageHooks, Outages } from "./outages.js";
import { Sender } from "./sender.js";

export interface LinkOptions extends Pick<OutageHooks, "onDown" | "onUp"> {
  prefix: string;
  timeout: number;
  clock: (() => number) | undefined;
}

/** Gathers a turn's operations into one call for each slot, and keeps them from shards that are down. */
export class Link {
  readonly #names: KeyNames;
  readonly #clock: LinkOptions["clock"];
  readonly #sender: Sender;
  readonly #connection: Connection;
  readonly #outages: Outages;
  /** By slot. */
  readonly #filling: (Call | undefined)[] = [];
  /** The slots that this turn has opened calls for. */
  #slotsToFlush: number[] = [];
  /** For each shard, the connection on which a probe is still unanswered. */
  readonly #probing = new Map<string, number>();
  readonly #held: { key: string; operation: Operation }[] = [];
  #isClosed = false;

  constructor(client: RedisClient, { prefix, timeout, clock, onDown, onUp }: LinkOptions) {
    this.#names = new KeyNames(prefix);
    this.#clock = clock;
    this.#outages = new Outages({
      probe: (shard, key) => this.#probe(shard, key),
      onDown,
      onUp: (shard) => {
        this.#submitHeld();
        onUp(shard);
      },
    });
    this.#sender = new Sender(client, timeout, (call, reason) => {
      // If the slot has changed hands meanwhile, the failure says nothing of its new master.
      if (this.#shardOf(call.key) === call.shard) this.#outages.begin(call, reason);
    });
    this.#connection = this.#sender.connection;
  }

  get isCluster(): boolean {
    return this.#connection.isCluster;
  }

  slotOf(key: string): number {
    return this.isCluster ? this.#connection.slotOf(this.#names.stem(key)) : 0;
  }

  /** Why this client's key cannot be asked about now, if it cannot. */
  troubleFor(key: string): string | undefined {
    if (this.#isClosed) return "the store has been closed";
    return this.#outages.any ? this.#outages.reasonFor(this.#shardOf(key)) : undefined;
  }

  /** All of the operation's keys must share the slot of `key`. In an outage it fails at once. */
  submit(key: string, operation: Operation): Promise<void> | undefined {
    const trouble = this.troubleFor(key);
    if (trouble !== undefined) return void operation.fail(trouble);
    const slot = this.slotOf(key);
    const call = this.#callFor(slot, key);
    call.add(operation);
    if (call.isFull) this.#send(slot);
    return call.done;
  }

  /**
   * As `submit`, but keeps an operation that never left this process until its shard is back. One
   * that was sent and got no answer may have run, so it is never sent again.
   */
  async submitOrHold(key: string, operation: Operation): Promise<void> {
    if (this.troubleFor(key) === undefined) {
      const { isReady, generation } = this.#connection;
      await this.submit(key, operation);
      if (isReady || generation !== this.#connection.generation) return;
    }
    if (!this.#isClosed) this.#held.push({ key, operation });
  }

  /** Lets what has been submitted finish. */
  async close(): Promise<void> {
    this.#flush();
    this.#isClosed = true;
    this.#outages.stop();
    await this.#sender.close();
  }

  #submitHeld(): void {
    for (const { key, operation } of this.#held.splice(0)) {
      // Nobody waits for these any more, so there is nobody to tell.
      this.submitOrHold(key, operation).catch(() => {});
    }
  }

  #callFor(slot: number, key: string): Call {
    const testTime = this.#clock?.();
    const filling = this.#filling[slot];
    if (filling !== undefined && filling.testTime === testTime) return filling;
    this.#send(slot);
    const call = new Call(this.#names, key, this.#connection.shardOf(slot), testTime);
    this.#filling[slot] = call;
    // Runs when this turn's sockets have all been read, and before the loop waits again.
    if (this.#slotsToFlush.push(slot) === 1) setImmediate(this.#flush);
    return call;
  }

  readonly #flush = (): void => {
    const slots = this.#slotsToFlush;
    this.#slotsToFlush = [];
    for (const slot of slots) this.#send(slot);
  };

  #send(slot: number): void {
    const call = this.#filling[slot];
    if (call === undefined) return;
    this.#filling[slot] = undefined;
    void this.#sender.send(call);
  }

  #shardOf(key: string): string {
    return this.#connection.shardOf(this.slotOf(key));
  }

  async #probe(shard: string, key: string): Promise<boolean> {
    const { generation, isReady } = this.#connection;
    if (this.#shardOf(key) !== shard) return true;
    this.#connection.refreshShards();
    this.#connection.retryDatabase();
    if (!isReady || this.#probing.get(shard) === generation) return false;

    let hasAnswered = false;
    const call = new Call(this.#names, key, shard, undefined);
    // The mark is a write, so a server that is full or read-only does not pass.
    call.add({ write: () => call.mark(), read: () => (hasAnswered = true), fail() {} });
    this.#probing.set(shard, generation);
    void Promise.resolve(this.#sender.send(call)).then(() => this.#probing.delete(shard));
    await call.done;
    return hasAnswered;
  }
}
