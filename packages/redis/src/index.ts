export type { WhenDown } from "./local/stand-in.js";
export type { RedisStoreOptions } from "./options.js";
export { type RedisStore, redisStore } from "./redis-store.js";
