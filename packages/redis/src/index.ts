export type { WhenDown } from "./local/stand-in.js";
export { type LocalSyncStore, localSync } from "./local-sync/local-sync.js";
export type { LocalSyncOptions } from "./local-sync/options.js";
export type { RedisStoreOptions } from "./options.js";
export { parseOptions as checkRedisOptions } from "./options.js";
export { type RedisStore, redisStore } from "./redis-store.js";
