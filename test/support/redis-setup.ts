import { redisBinary } from "./redis-binary.js";

/** Runs once before any test file, so that parallel files never fetch a server side by side. */
export default function setup(): void {
  process.env.HEADGATE_REDIS_SERVER = redisBinary();
}
