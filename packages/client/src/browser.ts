export { WaitError } from "@headgate/core/portable";
export {
  type CircuitBreaker,
  type CircuitBreakerOptions,
  CircuitOpenError,
  type CircuitState,
  circuitBreaker,
} from "./circuit-breaker.js";
export { createFetch } from "./fetch/create-fetch.js";
export type { FetchOptions } from "./fetch/settings.js";
