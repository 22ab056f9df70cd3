import type { Call } from "./call.js";
import { Connection, describeError, type RedisClient } from "./connection.js";
import { Reply } from "./reply.js";
import { Watchdog } from "./watchdog.js";

/** For how long a call that came late is sent again. Its mark must outlast every copy. */
const RESEND_FOR = 10_000;

/** Takes each call to Redis, and finishes it within the timeout whatever happens. */
export class Sender {
  readonly connection: Connection;

  readonly #timeout: number;
  readonly #onFailure: (call: Call, reason: string) => void;
  readonly #watchdog: Watchdog<Call>;
  readonly #awaitingConnection = new Set<Call>();
  /** The time of Redis less `performance.now()`. A guess, until the first reply. */
  #clockOffset = Date.now() - performance.now();

  constructor(
    client: RedisClient,
    timeout: number,
    onFailure: (call: Call, reason: string) => void,
  ) {
    this.connection = new Connection(client, () => this.#sendAwaiting());
    this.#timeout = timeout;
    this.#onFailure = onFailure;
    this.#watchdog = new Watchdog(timeout, (call) =>
      this.#fail(call, this.connection.trouble ?? `no answer in ${timeout} ms`),
    );
  }

  /** Settles when the client is rid of the call, which can be long after the call is finished. */
  send(call: Call): Promise<void> | undefined {
    call.seal();
    this.#watchdog.watch(call);
    if (this.connection.isReady && this.#awaitingConnection.size === 0) return this.#run(call);
    if (this.connection.hasEnded) return void this.#fail(call, this.connection.trouble as string);
    this.#awaitingConnection.add(call);
    this.connection.wake();
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#watchdog.watched.map((call) => call.done));
    this.connection.detach();
  }

  #sendAwaiting(): void {
    for (const call of this.#awaitingConnection) void this.#run(call);
    this.#awaitingConnection.clear();
  }

  async #run(call: Call): Promise<void> {
    const firstSentAt = performance.now();
    try {
      // A call that is late while we still wait means that this process stalled or a clock jumped.
      for (let sentAt = firstSentAt; sentAt - firstSentAt < RESEND_FOR; ) {
        const deadline = sentAt + this.#clockOffset + this.#timeout;
        const argument = call.argument(deadline, RESEND_FOR + this.#timeout);
        const bytes = await this.connection.runScript(call.keys, argument);
        if (call.isDone) return;
        const reply = new Reply(bytes, sentAt, performance.now(), call.testTime);
        this.#adjustClock(reply);
        if (reply.hasRun) return this.#finish(call, reply);
        sentAt = reply.receivedAt;
      }
    } catch (error) {
      this.#fail(call, describeError(error));
    }
  }

  /** Redis read its clock somewhere between the two times, so a slow reply moves the offset least. */
  #adjustClock({ serverTime, sentAt, receivedAt }: Reply): void {
    const atLeast = Math.max(this.#clockOffset, serverTime - receivedAt);
    this.#clockOffset = Math.min(atLeast, serverTime - sentAt);
  }

  #fail(call: Call, reason: string): void {
    if (call.isDone) return;
    this.#awaitingConnection.delete(call);
    this.#finish(call, reason);
    this.#onFailure(call, reason);
  }

  #finish(call: Call, outcome: Reply | string): void {
    this.#watchdog.release(call);
    call.finish(outcome);
  }
}
