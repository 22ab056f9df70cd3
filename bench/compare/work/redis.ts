import { Redis } from "ioredis";
import type { Round } from "../figures.js";
import type { Subject } from "./calls.js";
import { Clients, LIMIT } from "./clients.js";
import { ruleNames } from "./memory-subjects.js";
import { type Load, measureOnRedis } from "./redis-calls.js";
import { REDIS_SUBJECTS, REFUSED } from "./redis-subjects.js";

interface Settings extends Load {
  /** Many clients within their limit; one far over it; or one far under a very large limit. */
  traffic: "spread" | "refused" | "busy";
  /** For "spread". With more clients than a run has calls, each comes only once. */
  clients?: number;
  rules?: number;
  autoPipelining?: boolean;
}

const LIMITS = { spread: LIMIT, refused: 10, busy: 1e9 };

export async function prepare(name: string, settings: Settings): Promise<Round> {
  const { traffic, clients = 10_000, rules = 1, autoPipelining = false } = settings;
  const client = new Redis(settings.redisUrl, { enableAutoPipelining: autoPipelining });
  await client.ping();
  const names = ruleNames(rules).map((rule) => `${rule}-${process.pid}`);
  const subject = await REDIS_SUBJECTS[name]({ client, names, limit: LIMITS[traffic] });
  if (traffic === "spread") return measureOnRedis(subject, new Clients(clients), settings);

  const next = (): string => "user:1";
  if (traffic === "refused") {
    for (let i = 0; i < LIMITS.refused; i++) await subject.decide(next());
    return measureOnRedis(subject, { next, remaining: REFUSED }, settings);
  }
  // Local sync's `remaining` is an estimate, so this checks only that each call is admitted.
  const admitting: Subject = {
    decide: subject.decide,
    remainingOf: (answer) => Math.sign(subject.remainingOf(answer)),
  };
  return measureOnRedis(admitting, { next, remaining: 1 }, settings);
}
