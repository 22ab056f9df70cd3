export const calendar: string = /* lua */ `
calendarEnd = calendarEnd or function(unit, time)
  local DAY, floor = 86400000, math.floor
  local function yearStart(year)
    local leapDays = floor((year - 1969) / 4) - floor((year - 1901) / 100) + floor((year - 1601) / 400)
    return (365 * (year - 1970) + leapDays) * DAY
  end

  local year = 1971 + floor(time / (365.2425 * DAY))
  while yearStart(year) > time do year = year - 1 end
  local monthEnd, yearEnd = yearStart(year), yearStart(year + 1)
  if unit == "year" then return yearEnd end

  local february = (yearEnd - monthEnd) / DAY - 337
  for _, days in ipairs({ 31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }) do
    monthEnd = monthEnd + days * DAY
    if monthEnd > time then return monthEnd end
  end
end
`;
