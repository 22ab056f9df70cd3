import type { RateLimitInfo } from "@headgate/core";

export { RateLimit, SkipRateLimit } from "./decorators.js";
export { RateLimitGuard } from "./guard.js";
export { RateLimitModule, type RateLimitModuleAsyncOptions } from "./module.js";
export type {
  RateLimitContext,
  RateLimitModuleOptions,
  RateLimitOptions,
  RateLimitRequest,
  RateLimitResponse,
} from "./options.js";
export { RateLimitService } from "./service.js";

declare module "fastify" {
  interface FastifyRequest {
    rateLimit: RateLimitInfo;
  }
}

declare global {
  namespace Express {
    interface Request {
      rateLimit?: RateLimitInfo;
    }
  }
}
