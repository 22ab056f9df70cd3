// A billion tokens times a month in milliseconds is past 2^53, where doubles skip integers.
const EXACT_PRODUCT = 2 ** 52;

/** `floor((a * b + c) / divisor)`, exact for whole numbers whose sum is not negative. */
export function quotient(a: number, b: number, c: number, divisor: number): number {
  const product = a * b;
  return product < EXACT_PRODUCT
    ? Math.floor((product + c) / divisor)
    : bigQuotient(a, b, c, divisor);
}

/** What `quotient` leaves over. */
export function remainder(a: number, b: number, c: number, divisor: number): number {
  const product = a * b;
  if (product >= EXACT_PRODUCT) return bigRemainder(a, b, c, divisor);
  return product + c - floorTo(product + c, divisor);
}

/** Rounds down to a multiple of `step`. Several times faster than `%` on numbers past 2^31. */
export function floorTo(value: number, step: number): number {
  return Math.floor(value / step) * step;
}

function bigQuotient(a: number, b: number, c: number, divisor: number): number {
  return Number(bigSum(a, b, c) / BigInt(divisor));
}

function bigRemainder(a: number, b: number, c: number, divisor: number): number {
  return Number(bigSum(a, b, c) % BigInt(divisor));
}

function bigSum(a: number, b: number, c: number): bigint {
  return BigInt(a) * BigInt(b) + BigInt(c);
}
