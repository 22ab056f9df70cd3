export const arithmetic: string = /* lua */ `
local floor, huge = math.floor, math.huge

-- The quotient and the remainder of (a * b + c) / divisor, exact for whole numbers.
local function quotient(a, b, c, divisor)
  local whole, left = 0, a * b
  if left >= 2 ^ 52 then
    -- Lua has only doubles. Taking one bit of a at a time keeps every step under 2^53.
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
  local rest = (left + c) % divisor
  return whole + (left + c - rest) / divisor, rest
end
`;
