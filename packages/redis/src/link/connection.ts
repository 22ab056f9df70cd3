import slotOfName from "cluster-key-slot";
import type { Cluster, Redis } from "ioredis";
import { SCRIPT, SCRIPT_SHA } from "../lua/script.js";

export type RedisClient = Redis | Cluster;

/** ioredis has these for every command, but leaves them out of its types for scripts. */
type BinaryScripts = Record<
  "evalBuffer" | "evalshaBuffer",
  (script: string, keyCount: number, ...rest: (string | number)[]) => Promise<Buffer>
>;

const BAD_PASSWORD = /WRONGPASS|NOAUTH|invalid password/;
const CLUSTER_NODE = /^(MOVED|CROSSSLOT) /;

/** All that the store knows of ioredis. */
export class Connection {
  readonly isCluster: boolean;
  /** Rises with each new connection. What was sent on an earlier one may never be answered. */
  generation = 0;

  readonly #client: RedisClient;
  readonly #onReady: () => void;
  #lastError: string | undefined;
  /** When Redis refuses the client's database, ioredis goes on in database 0. */
  #refusedDatabase: string | undefined;
  #isSelecting = false;

  constructor(client: RedisClient, onReady: () => void) {
    this.#client = client;
    this.#onReady = onReady;
    this.isCluster = client.isCluster;
    this.#allowListeners(1);
    client.on("connecting", this.#forgetRefusal);
    client.on("ready", this.#noteReady);
    client.on("error", this.#noteError);
  }

  /** Anything sent before this would wait in the client's own queue, and be replayed from it. */
  get isReady(): boolean {
    return this.#client.status === "ready" && this.#refusedDatabase === undefined;
  }

  get hasEnded(): boolean {
    return this.#client.status === "end";
  }

  /** Why the client is not ready, if it is not. */
  get trouble(): string | undefined {
    if (this.isReady) return undefined;
    return this.#lastError ?? (this.hasEnded ? "the client has been closed" : "not connected");
  }

  /** A client with `lazyConnect` waits for this. */
  wake(): void {
    if (this.#client.status === "wait") this.#client.connect().catch(this.#noteError);
  }

  slotOf(name: string): number {
    return slotOfName(`${this.#client.options.keyPrefix ?? ""}${name}`);
  }

  /** The address of the slot's master. Empty where there is no Cluster, or no map of it yet. */
  shardOf(slot: number): string {
    return this.isCluster ? ((this.#client as Cluster).slots[slot]?.[0] ?? "") : "";
  }

  /** A frozen master sends no redirect, so nothing else would tell the client of its successor. */
  refreshShards(): void {
    if (this.isCluster && this.isReady) (this.#client as Cluster).refreshSlotsCache();
  }

  /** A refusal can pass, as one by a busy server does, but ioredis asks only when it connects. */
  retryDatabase(): void {
    const database = this.#refusedDatabase;
    if (database === undefined || this.#isSelecting || this.#client.status !== "ready") return;
    this.#isSelecting = true;
    this.#client.select(database).then(
      () => {
        this.#forgetRefusal();
        this.#noteReady();
      },
      () => (this.#isSelecting = false),
    );
  }

  /** Redis forgets its scripts now and then, and says so: see `lacksScript`. */
  runScript(
    keys: readonly string[],
    args: readonly (string | number)[],
    sendsSource: boolean,
  ): Promise<Buffer> {
    const client = this.#client as unknown as BinaryScripts;
    if (sendsSource) return client.evalBuffer(SCRIPT, keys.length, ...keys, ...args);
    return client.evalshaBuffer(SCRIPT_SHA, keys.length, ...keys, ...args);
  }

  detach(): void {
    this.#client.off("connecting", this.#forgetRefusal);
    this.#client.off("ready", this.#noteReady);
    this.#client.off("error", this.#noteError);
    this.#allowListeners(-1);
  }

  /** Any number of stores may share a client without Node's warning about leaks. */
  #allowListeners(more: number): void {
    const most = this.#client.getMaxListeners();
    if (most > 0) this.#client.setMaxListeners(most + more);
  }

  readonly #forgetRefusal = (): void => {
    this.#refusedDatabase = undefined;
    this.#isSelecting = false;
  };

  readonly #noteReady = (): void => {
    if (this.#refusedDatabase !== undefined) return;
    this.#lastError = undefined;
    this.generation++;
    this.#onReady();
  };

  readonly #noteError = (error: unknown): void => {
    this.#refusedDatabase ??= refusedDatabase(error);
    // A refused password is followed by vaguer errors, as the connection is torn down.
    if (this.#lastError !== PASSWORD_REFUSED) this.#lastError = describeError(error);
  };
}

/** If so, nothing has run. */
export function lacksScript(error: unknown): boolean {
  return String(error).includes("NOSCRIPT");
}

function refusedDatabase(error: unknown): string | undefined {
  const { command } = Object(error);
  return command?.name === "select" ? command.args[0] : undefined;
}

const PASSWORD_REFUSED = "the password or user name is wrong or missing";

/** Text only: an ioredis error carries the arguments of its command, which may be a password. */
export function describeError(error: unknown): string {
  const { lastNodeError, code, message } = Object(error);
  if (lastNodeError) return describeError(lastNodeError);
  const text = String(message || code || error);
  if (BAD_PASSWORD.test(text)) return PASSWORD_REFUSED;
  if (CLUSTER_NODE.test(text))
    return "the server is part of a Cluster, which needs a Cluster client";
  const line = text
    .replace(/(, with args beginning| script: \w{40}).*/s, "")
    .replace(/\p{Cc}/gu, " ");
  const database = refusedDatabase(error);
  return database === undefined ? line : `database ${database} cannot be selected: ${line}`;
}
