import { accounting, type Charge, stopsCall } from "@headgate/core";
import type { Call, Operation } from "./link/call.js";
import { hasLog } from "./link/input.js";
import type { Reply } from "./link/reply.js";
import type { Question } from "./link/wire.js";
import type { KnownUsage } from "./local/known-usage.js";
import type { StandIn } from "./local/stand-in.js";

/** A question about charges that share a slot. A class, because every decision makes one. */
export class Inquiry implements Operation {
  /** `isRefusedElsewhere` says that a rule in another slot has refused the request. */
  constructor(
    private readonly question: Question,
    private readonly charges: readonly Charge[],
    private readonly known: KnownUsage,
    private readonly standIn: StandIn,
    private readonly isRefusedElsewhere: boolean,
  ) {}

  write(call: Call): void {
    const { charges } = this;
    for (let i = 0; i < charges.length; i++) {
      const charge = charges[i];
      call.charge(
        this.question,
        charge,
        charge.cost,
        i === charges.length - 1,
        this.#isWatched(charge),
      );
    }
  }

  /** Takes the script's own steps on the usage that it found, which gives every figure. */
  read(reply: Reply): void {
    const { charges, known, question } = this;
    const { now } = reply;
    const usages = charges.map((charge) => reply.usage(charge.quota));
    for (let i = 0; i < charges.length; i++) accounting.judge(charges[i], usages[i], now);
    const admitted = !charges.some(stopsCall);
    const wasRefused = this.isRefusedElsewhere || (!admitted && question !== "peek");
    for (let i = 0; i < charges.length; i++) {
      const charge = charges[i];
      charge.storeDown = false;
      charge.retryAfterMs = 0;
      if (question !== "peek") accounting.startBlock(charge, usages[i], now);
      if (admitted && question === "consume" && charge.refusal === undefined) {
        accounting.spend(charge, usages[i], now);
      }
      accounting.report(charge, usages[i], now);
      if (wasRefused || !known.isEmpty) known.learn(charge, usages[i], reply, wasRefused);
    }
  }

  fail(): void {
    this.standIn.decide(this.question, this.charges);
  }

  #isWatched({ rule, key, quota }: Charge): boolean {
    return (
      hasLog(quota) && (this.isRefusedElsewhere || this.known.find(rule.name, key) !== undefined)
    );
  }
}
