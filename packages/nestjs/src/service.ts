import type { Controls } from "@headgate/core";

/** `peek`, `reset` and `block` on any of the app's rules. `RateLimitModule` provides it. */
export abstract class RateLimitService implements Controls<object> {
  declare readonly peek: Controls<object>["peek"];
  declare readonly reset: Controls<object>["reset"];
  declare readonly block: Controls<object>["block"];
}
