export const arithmetic: string = /* lua */ `
local floor, min, max, huge = math.floor, math.min, math.max, math.huge
local EXACT_PRODUCT = 2 ^ 52

-- Lua has only doubles. Taking one bit of a at a time keeps every step under 2^53.
local function longDivide(a, b, divisor)
  local leftOfB = math.fmod(b, divisor)
  local wholeOfB = (b - leftOfB) / divisor
  local whole, left = 0, 0
  local _, bits = math.frexp(a)
  for place = bits - 1, 0, -1 do
    whole, left = whole * 2, left * 2
    if left >= divisor then whole, left = whole + 1, left - divisor end
    if a >= 2 ^ place then
      a, whole, left = a - 2 ^ place, whole + wholeOfB, left + leftOfB
      if left >= divisor then whole, left = whole + 1, left - divisor end
    end
  end
  return whole, left
end

-- The quotient and the remainder of (a * b + c) / divisor.
local function quotient(a, b, c, divisor)
  local whole, left = 0, a * b
  if left >= EXACT_PRODUCT then whole, left = longDivide(a, b, divisor) end
  local more = floor((left + c) / divisor)
  return whole + more, left + c - more * divisor
end
`;
