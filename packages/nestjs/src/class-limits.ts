import { OptionError } from "@headgate/core";
import type { Type } from "@nestjs/common";
import { MetadataScanner } from "@nestjs/core";
import { Checks } from "./checks.js";
import { type Declaration, declarationsOf, lineageOf, markedMethod, SKIP } from "./declarations.js";
import { isFieldResolver } from "./metadata.js";
import type { NestLimiter, RateLimitOptions } from "./options.js";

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
  /** Saves reading a handler's metadata for each request. */
  readonly #byMethod = new WeakMap<object, Checks>();

  constructor(
    type: Type,
    readonly place: string,
    app: NestLimiter,
  ) {
    const nextPlace = numbered(place);
    const limiter = lineageOf(type).reduce(
      (above, each) => narrow(above, declarationsOf(each), place, nextPlace),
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
    let checks = this.#byMethod.get(method);
    if (checks === undefined) {
      checks = this.#own.get(declarationsOf(method)) ?? this.#shared;
      this.#byMethod.set(method, checks);
    }
    return checks;
  }
}

/** The limiter of one class or handler. Its `inherit: false` drops what is above, not beside. */
function narrow(
  above: NestLimiter,
  declarations: readonly Declaration[],
  place: string,
  nextPlace: () => string = numbered(place),
): NestLimiter {
  const written = declarations.filter((each) => each !== SKIP);
  const first = written.find((options) => options?.inherit === false);
  const rest = written
    .filter((options) => first === undefined || options !== first)
    .map((options) => (options?.inherit === false ? { ...options, inherit: true } : options));
  try {
    const limiter = (first ? [first, ...rest] : rest).reduce(
      (outer, options) => outer.scope(options, nextPlace()),
      above,
    );
    checkNamesDiffer(written);
    return declarations.includes(SKIP) ? above.scope(NO_RULES, place) : limiter;
  } catch (error) {
    throw error instanceof Error ? withPlace(error, place) : error;
  }
}

/**
 * A place for each decorator. Unnamed rules from one factory can read alike and still differ, and
 * under one name only the last would apply.
 */
function numbered(place: string): () => string {
  let count = 0;
  return () => (++count === 1 ? place : `${place}+${count}`);
}

function checkNamesDiffer(written: readonly RateLimitOptions<unknown, unknown>[]): void {
  const rules = written.flatMap<{ name?: string }>((options) => options.rules ?? [options]);
  const names = rules.flatMap(({ name }) => name ?? []);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated === undefined) return;
  const fix = "Another decorator here has a rule of that name. Give each rule its own name.";
  throw new OptionError(["name"], repeated, fix);
}

/** The stack leads to Nest's injector, and not to the decorator. */
function withPlace(error: Error, place: string): Error {
  const message = `${error.message} See @RateLimit on ${place}.`;
  error.stack = error.stack?.replace(error.message, () => message);
  error.message = message;
  return error;
}
