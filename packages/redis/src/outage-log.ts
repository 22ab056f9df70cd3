import type { Logger } from "@headgate/core";
import type { WhenDown } from "./local/stand-in.js";

const MEANWHILE: Record<WhenDown, string> = {
  local: "Each process limits by itself",
  allow: "Requests pass without a limit",
  refuse: "Requests are refused",
};

/** An outage this soon after the last is a relapse, which ends only after as long without one. */
const STEADY_AFTER = 10_000;

interface Spell {
  readonly downAt: number;
  readonly isRelapse: boolean;
  /** Ends the spell, once the shard has stayed up. */
  ending?: NodeJS.Timeout;
}

/**
 * One line when Redis goes down, and one when it is back. A Redis that comes and goes, as a full
 * one does while keys expire, gets one more pair of lines for the whole time.
 */
export class OutageLog {
  /** Undefined until the store or one of its limiters is given one. */
  logger: Logger | undefined;
  readonly #whenDown: WhenDown;
  readonly #spells = new Map<string, Spell>();

  constructor(logger: Logger | undefined, whenDown: WhenDown) {
    this.logger = logger;
    this.#whenDown = whenDown;
  }

  down(shard: string, reason: string): void {
    const last = this.#spells.get(shard);
    clearTimeout(last?.ending);
    if (last?.isRelapse) return;
    this.#spells.set(shard, { downAt: performance.now(), isRelapse: last !== undefined });
    const meanwhile = `${MEANWHILE[this.#whenDown]} until it is back.`;
    this.write("warn", `headgate: ${nameOf(shard)} is down (${reason}). ${meanwhile} [redis-down]`);
  }

  up(shard: string): void {
    const spell = this.#spells.get(shard) as Spell;
    const seconds = ((performance.now() - spell.downAt) / 1000).toFixed(1);
    const line = `headgate: ${nameOf(shard)} is back after ${seconds} s. [redis-up]`;
    spell.ending = setTimeout(() => {
      this.#spells.delete(shard);
      if (spell.isRelapse) this.write("info", line);
    }, STEADY_AFTER).unref();
    if (!spell.isRelapse) this.write("info", line);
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
