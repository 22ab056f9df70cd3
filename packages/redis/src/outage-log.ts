import type { Logger } from "@headgate/core";
import type { WhenDown } from "./local/stand-in.js";

const MEANWHILE: Record<WhenDown, string> = {
  local: "Each process limits by itself",
  allow: "Requests pass without a limit",
  refuse: "Requests are refused",
};

/** One line when Redis goes down, and one when it is back. */
export class OutageLog {
  /** Undefined until the store or one of its limiters is given one. */
  logger: Logger | undefined;
  readonly #whenDown: WhenDown;

  constructor(logger: Logger | undefined, whenDown: WhenDown) {
    this.logger = logger;
    this.#whenDown = whenDown;
  }

  down(shard: string, reason: string): void {
    const meanwhile = `${MEANWHILE[this.#whenDown]} until it is back.`;
    this.write("warn", `headgate: ${nameOf(shard)} is down (${reason}). ${meanwhile} [redis-down]`);
  }

  up(shard: string, downFor: number): void {
    const seconds = (downFor / 1000).toFixed(1);
    this.write("info", `headgate: ${nameOf(shard)} is back after ${seconds} s. [redis-up]`);
  }

  write(level: keyof Logger, message: string): void {
    const logger = this.logger ?? console;
    try {
      (logger[level] ?? logger.warn).call(logger, message);
    } catch {
      // This runs from timers, where a logger that throws would end the process.
    }
  }
}

function nameOf(shard: string): string {
  return shard === "" ? "Redis" : `the Redis shard at ${shard}`;
}
