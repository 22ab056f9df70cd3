import { OptionError } from "@headgate/core";
import { addDeclaration, type Declaration, SKIP } from "./declarations.js";
import { RateLimitGuard } from "./guard.js";
import { bindFirst, GUARDS } from "./metadata.js";
import type { RateLimitOptions, RateLimitRequest, RateLimitResponse } from "./options.js";

/**
 * Limits a controller, resolver or gateway, or one of its handlers. The rules add to those above.
 *
 * @example
 * \@RateLimit({ limit: 5, window: "1h", key: "user" })
 * \@Post("export")
 * export() {}
 */
export function RateLimit<Req = RateLimitRequest, Res = RateLimitResponse>(
  options: RateLimitOptions<Req, Res>,
  ...unexpected: []
): ClassDecorator & MethodDecorator {
  // Without its parentheses, the decorator is called with its target and would limit nothing.
  if (typeof options === "function" || unexpected.length > 0) {
    const fix = 'Write @RateLimit({ limit: 100, window: "1m" }), with one object of options.';
    throw new OptionError(["RateLimit()"], options, fix);
  }
  return decorator(options as Declaration);
}

/** Frees a class or handler of every rule above it. A handler's own rules outlive its class's skip. */
export function SkipRateLimit(...unexpected: []): ClassDecorator & MethodDecorator {
  // Other limiters take `false` here to mean the opposite, which must not read as a skip.
  if (unexpected.length > 0) {
    const fix = "Write @SkipRateLimit() with no argument. For a condition, use the skip option.";
    throw new OptionError(["SkipRateLimit()"], (unexpected as unknown[])[0], fix);
  }
  return decorator(SKIP);
}

function decorator(declaration: Declaration): ClassDecorator & MethodDecorator {
  return (target: object, name?: string | symbol): void => {
    addDeclaration(declaration, target, name as string | undefined);
    // On the class even for a handler, since a class's guards run before its handlers'.
    bindFirst(GUARDS, RateLimitGuard, name === undefined ? target : target.constructor);
  };
}
