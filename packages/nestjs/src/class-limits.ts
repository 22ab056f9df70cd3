import type { Type } from "@nestjs/common";
import { MetadataScanner } from "@nestjs/core";
import { Checks } from "./checks.js";
import { type Declaration, declarationsOf, lineageOf, markedMethod, SKIP } from "./declarations.js";
import { isFieldResolver } from "./metadata.js";
import type { NestLimiter } from "./options.js";

export interface Handler {
  readonly method: object;
  /** Such as `Orders.export`. */
  readonly place: string;
}

const NO_RULES = { inherit: false };

/** The limiters of one controller, resolver or gateway, and of its handlers, in one app. */
export class ClassLimits {
  readonly handlers: readonly Handler[];
  /** For the handlers that declare nothing. */
  readonly #shared: Checks;
  readonly #own = new Map<readonly Declaration[], Checks>();

  constructor(
    type: Type,
    readonly place: string,
    app: NestLimiter,
  ) {
    const limiter = lineageOf(type).reduce(
      (above, each) => narrow(above, declarationsOf(each), place),
      app,
    );
    this.#shared = new Checks(limiter);
    this.handlers = new MetadataScanner()
      .getAllMethodNames(type.prototype)
      .map((name) => ({ method: markedMethod(type, name), place: `${place}.${name}` }));

    for (const { method, place } of this.handlers) {
      const declarations = declarationsOf(method);
      if (declarations.length === 0) continue;
      // The query that a field belongs to has already paid for the rules above.
      const above = isFieldResolver(method) ? limiter.scope(NO_RULES, place) : limiter;
      this.#own.set(declarations, new Checks(narrow(above, declarations, place)));
    }
  }

  checksOf(method: object): Checks {
    return this.#own.get(declarationsOf(method)) ?? this.#shared;
  }
}

/** The limiter of one class or handler. Its `inherit: false` drops what is above, not beside. */
function narrow(
  above: NestLimiter,
  declarations: readonly Declaration[],
  place: string,
): NestLimiter {
  const written = declarations.filter((each) => each !== SKIP);
  const first = written.find((options) => options?.inherit === false);
  const rest = written
    .filter((options) => first === undefined || options !== first)
    .map((options) => (options?.inherit === false ? { ...options, inherit: true } : options));
  try {
    const limiter = (first ? [first, ...rest] : rest).reduce(
      (outer, options) => outer.scope(options, place),
      above,
    );
    return declarations.includes(SKIP) ? above.scope(NO_RULES, place) : limiter;
  } catch (error) {
    throw error instanceof Error ? withPlace(error, place) : error;
  }
}

/** The stack leads to Nest's injector, and not to the decorator. */
function withPlace(error: Error, place: string): Error {
  const message = `${error.message} See @RateLimit on ${place}.`;
  error.stack = error.stack?.replace(error.message, () => message);
  error.message = message;
  return error;
}
