/** An exact rational number, in lowest terms. */
export class Fraction {
  readonly top: bigint;
  readonly bottom: bigint;

  constructor(top: bigint | number, bottom: bigint | number = 1n) {
    const divisor = greatestDivisor(BigInt(top), BigInt(bottom));
    this.top = BigInt(top) / divisor;
    this.bottom = BigInt(bottom) / divisor;
  }

  plus(other: Fraction): Fraction {
    const top = this.top * other.bottom + other.top * this.bottom;
    return new Fraction(top, this.bottom * other.bottom);
  }

  minus(other: Fraction): Fraction {
    return this.plus(new Fraction(-other.top, other.bottom));
  }

  times(other: Fraction): Fraction {
    return new Fraction(this.top * other.top, this.bottom * other.bottom);
  }

  atLeast(other: Fraction): boolean {
    return this.top * other.bottom >= other.top * this.bottom;
  }

  /** For a value that is not negative, as is `ceil`. */
  floor(): number {
    return Number(this.top / this.bottom);
  }

  ceil(): number {
    return Number((this.top + this.bottom - 1n) / this.bottom);
  }
}

function greatestDivisor(a: bigint, b: bigint): bigint {
  if (b === 0n) return a < 0n ? -a : a;
  return greatestDivisor(b, a % b);
}
