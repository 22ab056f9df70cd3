// Whole numbers as text in base 128, lowest digit first. Given any Buffer, ioredis takes twice as
// long over a whole command; and Lua reads these digits several times faster than decimal ones.

const FOUR_DIGITS = 128 ** 4;

/** Added to the highest digit of a long number, which may be negative. */
export const SIGN_BIAS = 64;

export function flag(isSet: boolean): string {
  return isSet ? "\x01" : "\x00";
}

/** Two digits, for a number under 16,384. */
export function short(number: number): string {
  return String.fromCharCode(number & 127, number >> 7);
}

/** Eight digits, for a number within ±2^53. */
export function long(number: number): string {
  const high = Math.floor(number / FOUR_DIGITS);
  const low = number - high * FOUR_DIGITS;
  return String.fromCharCode(
    low & 127,
    (low >> 7) & 127,
    (low >> 14) & 127,
    low >> 21,
    high & 127,
    (high >> 7) & 127,
    (high >> 14) & 127,
    (high >> 21) + SIGN_BIAS,
  );
}
