import type { Type } from "@nestjs/common";
import type { RateLimitOptions } from "./options.js";

/** What one decorator says: the options of `@RateLimit`, or `@SkipRateLimit`. */
export type Declaration = RateLimitOptions<unknown, unknown> | typeof SKIP;

export const SKIP: unique symbol = Symbol.for("headgate.nestjs.skip");

// A string, so that `import` and `require` agree on it.
const DECLARATIONS = "headgate:declarations";
const NONE: readonly Declaration[] = [];

/** Decorators run from the bottom up, so this keeps them in the order written. */
export function addDeclaration(declaration: Declaration, target: object, name?: string): void {
  const below = Reflect.getOwnMetadata(DECLARATIONS, target, name as string) ?? NONE;
  Reflect.defineMetadata(DECLARATIONS, [declaration, ...below], target, name as string);
}

/**
 * Gives a class's method, marked with its declarations. They wait under its name until now, because
 * another decorator may have put a wrapper in its place.
 */
export function markedMethod(type: Type, name: string): object {
  const owner = lineageOf(type).findLast(({ prototype }) => Object.hasOwn(prototype, name)) ?? type;
  const declarations = Reflect.getOwnMetadata(DECLARATIONS, owner.prototype, name);
  const method = type.prototype[name];
  if (declarations !== undefined) Reflect.defineMetadata(DECLARATIONS, declarations, method);
  return method;
}

/** Of a class or a marked method. A tracing tool's copy of a method gives the same array. */
export function declarationsOf(target: object): readonly Declaration[] {
  return Reflect.getOwnMetadata(DECLARATIONS, target) ?? NONE;
}

export function hasOwnRules(target: object): boolean {
  const declarations = declarationsOf(target);
  return declarations.length > 0 && !declarations.includes(SKIP);
}

/** The class and those that it extends, the base first. */
export function lineageOf(type: Type): Type[] {
  const base = Object.getPrototypeOf(type);
  return base?.prototype === undefined ? [type] : [...lineageOf(base), type];
}
