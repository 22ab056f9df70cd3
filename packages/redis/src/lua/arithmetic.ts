/** Declares the quotient and the remainder of `(a * b + c) / divisor`, exact for whole numbers. */
export function divide(
  [quotient, remainder]: readonly [string, string],
  a: string,
  b: string,
  c: string,
  divisor: string,
): string {
  return /* lua */ `
  local ${quotient}, ${remainder}
  do
    local whole, left = 0, (${a}) * ${b}
    if left >= 2 ^ 52 then
      -- Lua has only doubles. Taking one bit of a at a time keeps every step under 2^53.
      local a, b, divisor = ${a}, ${b}, ${divisor}
      local leftOfB = math.fmod(b, divisor)
      local wholeOfB = (b - leftOfB) / divisor
      local _, bits = math.frexp(a)
      left = 0
      for place = bits - 1, 0, -1 do
        whole, left = whole * 2, left * 2
        if left >= divisor then whole, left = whole + 1, left - divisor end
        if a >= 2 ^ place then
          a, whole, left = a - 2 ^ place, whole + wholeOfB, left + leftOfB
          if left >= divisor then whole, left = whole + 1, left - divisor end
        end
      end
    end
    left = left + (${c})
    ${remainder} = left % ${divisor}
    ${quotient} = whole + (left - ${remainder}) / ${divisor}
  end`;
}
