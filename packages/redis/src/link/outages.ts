import type { Call } from "./call.js";

const PROBE_INTERVAL = 250;

export interface OutageHooks {
  /** Tries the shard that holds this client's key, and says whether it is back. Never rejects. */
  probe(shard: string, key: string): Promise<boolean>;
  onDown(shard: string, reason: string): void;
  onUp(shard: string): void;
}

/** Remembers which shards are down, and probes each until it answers. */
export class Outages {
  readonly #hooks: OutageHooks;
  readonly #reasons = new Map<string, string>();
  readonly #backSince = new Map<string, number>();
  #isStopped = false;

  constructor(hooks: OutageHooks) {
    this.#hooks = hooks;
  }

  get any(): boolean {
    return this.#reasons.size > 0;
  }

  reasonFor(shard: string): string | undefined {
    return this.#reasons.get(shard);
  }

  /** A call opened before the shard last came back belongs to that outage, and begins none. */
  begin({ shard, key, openedAt }: Pick<Call, "shard" | "key" | "openedAt">, reason: string): void {
    const isStraggler = openedAt < (this.#backSince.get(shard) ?? 0);
    if (this.#isStopped || isStraggler || this.#reasons.has(shard)) return;
    this.#reasons.set(shard, reason);
    this.#probeSoon(shard, key);
    this.#hooks.onDown(shard, reason);
  }

  stop(): void {
    this.#isStopped = true;
  }

  #probeSoon(shard: string, key: string): void {
    const probe = async (): Promise<void> => {
      const isBack = !this.#isStopped && (await this.#hooks.probe(shard, key));
      if (this.#isStopped) return;
      if (!isBack) return this.#probeSoon(shard, key);
      this.#reasons.delete(shard);
      this.#backSince.set(shard, performance.now());
      this.#hooks.onUp(shard);
    };
    setTimeout(probe, PROBE_INTERVAL).unref();
  }
}
