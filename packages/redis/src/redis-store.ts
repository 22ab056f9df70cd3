import {
  type Charge,
  type Correction,
  type Logger,
  type MaybePromise,
  type Store,
} from "@headgate/core";
import { AcrossSlots, groupBySlot } from "./across-slots.js";
import { Inquiry } from "./inquiry.js";
import type { Operation } from "./link/call.js";
import type { RedisClient } from "./link/connection.js";
import { Link } from "./link/link.js";
import { openClient } from "./link/own-client.js";
import type { Question } from "./link/wire.js";
import { KnownUsage } from "./local/known-usage.js";
import { refuseLocally } from "./local/local-refusal.js";
import { StandIn } from "./local/stand-in.js";
import { parseOptions, type RedisStoreOptions, type Settings } from "./options.js";
import { OutageLog } from "./outage-log.js";

/**
 * Shares usage between processes through Redis, and keeps limiting when Redis is down.
 *
 * @example
 * createLimiter({ limit: 100, window: "1m", store: redisStore({ url: "redis://localhost:6379" }) });
 */
export function redisStore(options: RedisStoreOptions): RedisStore {
  return new RedisStore(parseOptions(options));
}

export class RedisStore implements Store {
  readonly synchronous = false;

  readonly #known: KnownUsage;
  readonly #standIn: StandIn;
  readonly #log: OutageLog;
  readonly #acrossSlots = new AcrossSlots({
    ask: (question, group) => this.#ask(question, group),
    undo: (group) => this.#undo(group),
  });
  /** A renewal changes the charge's `at`, by which the next change must find it. */
  readonly #renewals = new WeakMap<Charge, Promise<void>>();
  /** With a `url`, there is no link until ioredis has loaded. */
  #link: Link | undefined;
  #ownClient: Promise<RedisClient> | undefined;
  #closing: Promise<void> | undefined;

  constructor({ server, prefix, timeout, whenDown, clock, logger }: Settings) {
    this.#known = new KnownUsage(clock);
    this.#standIn = new StandIn(whenDown, this.#known, clock);
    const log = new OutageLog(logger, whenDown);
    this.#log = log;
    const attach = (client: RedisClient): RedisClient => {
      const [onDown, onUp] = [log.down.bind(log), log.up.bind(log)];
      this.#link = new Link(client, { prefix, timeout, clock, onDown, onUp });
      return client;
    };
    if (typeof server !== "string") attach(server);
    else this.#ownClient = openClient(server, timeout).then(attach);
    this.#ownClient?.catch((error: Error) => log.write("warn", error.message));
  }

  consume(charges: readonly Charge[]): MaybePromise<void> {
    if (this.#refusesLocally(charges)) return;
    const groups = this.#splitBySlot(charges);
    return groups === undefined ? this.#ask("consume", charges) : this.#acrossSlots.consume(groups);
  }

  async peek(charges: readonly Charge[]): Promise<void> {
    const groups = this.#splitBySlot(charges) ?? [charges];
    await Promise.all(groups.map((group) => this.#ask("peek", group)));
  }

  async correct(corrections: readonly Correction[]): Promise<void> {
    await Promise.all(
      corrections.map((each) => this.#afterRenewal(each.charge, () => this.#correct(each))),
    );
  }

  async renew(charges: readonly Charge[]): Promise<void> {
    await Promise.all(
      charges.map(async (charge) => {
        const renewal = Promise.resolve(this.#afterRenewal(charge, () => this.#renew(charge)));
        this.#renewals.set(charge, renewal);
        await renewal;
        if (this.#renewals.get(charge) === renewal) this.#renewals.delete(charge);
      }),
    );
  }

  async reset(rule: string, key: string): Promise<void> {
    await this.#insist("reset", rule, key);
    this.#standIn.reset(rule, key);
  }

  async block(rule: string, key: string, duration: number): Promise<void> {
    try {
      await this.#insist("block", rule, key, duration);
    } finally {
      // Confirmed or not, it holds here for as long as Redis cannot be asked.
      this.#known.block(rule, key, duration);
    }
  }

  useLogger(logger: Logger): void {
    this.#log.logger ??= logger;
  }

  /** Waits for calls under way, then ends the connection if the store opened it. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const ownClient = await this.#ownClient?.catch(() => undefined);
    await this.#link?.close();
    ownClient?.disconnect();
  }

  #refusesLocally(charges: readonly Charge[]): boolean {
    if (this.#known.isEmpty || !refuseLocally(charges, this.#known)) return false;
    for (const { key } of charges) if (this.#link?.troubleFor(key) !== undefined) return false;
    return true;
  }

  /** Undefined when one call can decide them all. */
  #splitBySlot(charges: readonly Charge[]): (readonly Charge[])[] | undefined {
    if (charges.length === 1 || !this.#link?.isCluster) return undefined;
    const groups = groupBySlot(charges, this.#link);
    return groups.length === 1 ? undefined : groups;
  }

  #submit(key: string, operation: Operation): Promise<void> | undefined {
    if (this.#link !== undefined) return this.#link.submit(key, operation);
    return this.#submitOnceLoaded(key, operation);
  }

  async #submitOnceLoaded(key: string, operation: Operation): Promise<void> {
    await this.#ownClient;
    await this.#submit(key, operation);
  }

  #ask(question: Question, charges: readonly Charge[], isUndone = false): MaybePromise<void> {
    const inquiry = new Inquiry(question, charges, this.#known, this.#standIn, isUndone);
    return this.#submit(charges[0].key, inquiry);
  }

  async #undo(group: readonly Charge[]): Promise<void> {
    const spent = group.filter((charge) => charge.spent && charge.cost > 0);
    const refunds = spent.map((charge) => this.#correct({ charge, amount: -charge.cost }, "undo"));
    for (const charge of group) Object.assign(charge, { spent: false, delayMs: 0 });
    await Promise.all([...refunds, this.#ask("peek", group, true)]);
  }

  #afterRenewal(charge: Charge, work: () => MaybePromise<void>): MaybePromise<void> {
    return this.#renewals.get(charge)?.then(work) ?? work();
  }

  /**
   * One that cannot reach Redis is dropped: a queue of them would be a backlog. Releases wait, as
   * there can be no more of them than the slots that were taken before the outage.
   */
  #correct(correction: Correction, name: "correct" | "undo" = "correct"): MaybePromise<void> {
    const { charge, amount } = correction;
    if (charge.storeDown) return this.#standIn.correct(correction);
    // It may be sent later, and must name the time that the charge has now.
    const asItStands = { ...charge };
    const distrust = (): void => this.#known.distrust(charge.rule.name, charge.key);
    distrust();
    const operation: Operation = {
      write: (call) => call.charge(name, asItStands, amount),
      read: amount < 0 ? () => this.#known.forgetUsage(charge.rule.name, charge.key) : distrust,
      fail() {},
    };
    const isRelease = amount < 0 && charge.quota.algorithm.name === "concurrency";
    if (isRelease) return this.#link?.submitOrHold(charge.key, operation);
    return this.#submit(charge.key, operation);
  }

  #renew(charge: Charge): MaybePromise<void> {
    if (charge.storeDown) return this.#standIn.renew(charge);
    return this.#submit(charge.key, {
      write: (call) => call.charge("renew", charge, charge.cost),
      read: (reply) => {
        charge.at = reply.number();
        this.#known.distrust(charge.rule.name, charge.key);
      },
      fail() {},
    });
  }

  /** Rejects unless Redis confirms. */
  async #insist(name: "reset" | "block", rule: string, key: string, duration = 0): Promise<void> {
    let failure: string | undefined;
    this.#known.distrust(rule, key);
    await this.#submit(key, {
      write: (call) => call.order(name, rule, key, duration),
      read: () => this.#known[name === "reset" ? "forget" : "distrust"](rule, key),
      fail: (reason) => (failure = reason),
    });
    if (failure === undefined) return;
    const error = new Error(`headgate: Redis did not confirm the ${name} (${failure}).`);
    throw Object.assign(error, { code: "HEADGATE_STORE_DOWN" });
  }
}
