import type { Algorithm } from "./algorithm.js";
import { tokenBucket } from "./token-bucket.js";

/** The token bucket's arithmetic, read as a queue: what is in use is what is still to drain. */
export const leakyBucket: Algorithm = {
  ...tokenBucket,
  name: "leaky-bucket",
  code: 1,
  queues: true,
};
