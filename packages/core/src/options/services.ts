import { memoryStore } from "../memory/memory-store.js";
import type { Store } from "../store/store.js";
import type { Logger } from "../support/logger.js";
import { OptionError } from "./option-error.js";

export interface ServiceOptions {
  /** Where usage is kept. Default: a new memory store. */
  store?: Store | undefined;
  /** Where warnings go. Default `console`. */
  logger?: Logger;
}

const STORE_METHODS = ["consume", "peek", "correct", "renew", "reset", "block"] as const;

/** Checks `store` and `logger`, and introduces them to each other. */
export function openStore({ store = memoryStore(), logger }: ServiceOptions): Store {
  if (STORE_METHODS.some((method) => typeof store?.[method] !== "function")) {
    const fix = "Use memoryStore(), or redisStore({ client }) from headgate/redis.";
    throw new OptionError(["store"], store, `That is not a Headgate store. ${fix}`);
  }
  if (checkLogger(logger)) store.useLogger?.(logger as Logger);
  return store;
}

export function checkLogger(logger: Logger | undefined): Logger | undefined {
  if (logger === undefined || typeof logger?.warn === "function") return logger;
  throw new OptionError(["logger"], logger, "Give an object with a warn method, such as console.");
}
