import type { Call } from "./call.js";
import { Connection, describeError, lacksScript, type RedisClient } from "./connection.js";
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
    const canRun = this.connection.isReady && this.#awaitingConnection.size === 0;
    // Sent first, so that Redis is at work during the rest.
    const running = canRun ? this.#run(call, performance.now()) : undefined;
    this.#watchdog.watch(call);
    if (canRun) return running;
    if (this.connection.hasEnded) return void this.#fail(call, this.connection.trouble as string);
    this.#awaitingConnection.add(call);
    this.connection.wake();
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#watchdog.watched.map((call) => call.done));
    this.connection.detach();
  }

  #sendAwaiting(): void {
    for (const call of this.#awaitingConnection) void this.#run(call, performance.now());
    this.#awaitingConnection.clear();
  }

  async #run(call: Call, sentAt: number, firstSentAt = sentAt, sendsSource = false): Promise<void> {
    try {
      const deadline = sentAt + this.#clockOffset + this.#timeout;
      const args = call.arguments(deadline, RESEND_FOR + this.#timeout);
      const bytes = await this.connection.runScript(call.keys, args, sendsSource);
      if (call.isDone) return;
      const reply = new Reply(bytes, sentAt, performance.now(), call.testTime);
      this.#adjustClock(reply);
      if (reply.hasRun) return call.finish(reply);
      // A call that is late while we still wait means that this process stalled or a clock jumped.
      if (reply.receivedAt - firstSentAt < RESEND_FOR)
        return this.#run(call, reply.receivedAt, firstSentAt);
    } catch (error) {
      if (call.isDone) return;
      if (lacksScript(error) && !sendsSource) return this.#run(call, sentAt, firstSentAt, true);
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
    call.finish(reason);
    this.#onFailure(call, reason);
  }
}
