import { type Charge, stopsCall, type Usage } from "@headgate/core";
import type { Call, Operation } from "./link/call.js";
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
    call.begin(this.question, this.charges.length);
    for (const charge of this.charges) {
      const isKnown = this.known.find(charge.rule.name, charge.key) !== undefined;
      call.charge(charge, isKnown || this.isRefusedElsewhere);
    }
  }

  read(reply: Reply): void {
    const { charges, known } = this;
    let usages: (Usage | undefined)[] | undefined;
    for (let i = 0; i < charges.length; i++) {
      const usage = reply.results(charges[i]);
      if (usage === undefined) continue;
      usages ??= [];
      usages[i] = usage;
    }
    if (usages === undefined && known.size === 0) return;
    const wasRefused = this.isRefusedElsewhere || charges.some(stopsCall);
    for (let i = 0; i < charges.length; i++)
      known.learn(charges[i], usages?.[i], reply, wasRefused);
  }

  fail(): void {
    this.standIn.decide(this.question, this.charges);
  }
}
