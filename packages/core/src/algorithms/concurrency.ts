import type { Algorithm } from "./algorithm.js";
import { slidingLog } from "./sliding-log.js";

/**
 * A slot is an entry in a sliding log: releasing refunds it, renewing moves it to the present,
 * and one whose process has died leaves the log after `window`.
 */
export const concurrency: Algorithm = {
  ...slidingLog,
  name: "concurrency",
  code: 5,
  longestRetry: 1000,
};
