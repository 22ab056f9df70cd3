import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";

// A subject that awaits its turn looks idle to V8, which would then drop what it has learned of
// the code. A server under load never does.
const NODE_FLAGS = ["--expose-gc", "--no-memory-reducer"];

/** A process that says when it is ready, and then answers each message. */
export class Child {
  readonly #process: ChildProcess;
  readonly #exit: Promise<unknown>;

  static async start(script: URL, args: readonly string[]): Promise<Child> {
    const child = new Child(script, args);
    await child.#answer();
    return child;
  }

  private constructor(script: URL, args: readonly string[]) {
    const env = { ...process.env, NODE_ENV: "production" };
    this.#process = fork(script, args, { execArgv: NODE_FLAGS, env });
    this.#exit = once(this.#process, "exit");
  }

  ask<T>(): Promise<T> {
    this.#process.send("round");
    return this.#answer() as Promise<T>;
  }

  async stop(): Promise<void> {
    this.#process.kill();
    await this.#exit;
  }

  async #answer(): Promise<unknown> {
    const failure = this.#exit.then(() => {
      throw new Error(`This process failed: ${this.#process.spawnargs.slice(2).join(" ")}`);
    });
    const [message] = await Promise.race([once(this.#process, "message"), failure]);
    return message;
  }
}
