/** A run is a string of packed (time, cost) entries in time order. Positions count bytes. */
export const runs: string = /* lua */ `
local ENTRY, WIDTH = "<dd", 16

local function timeAt(run, position) return (decode("<d", run, position)) end

local function lastTime(run) return run == "" and -huge or decode("<d", run, #run - WIDTH + 1) end

-- The position of the first entry at or after a time.
local function seek(run, time)
  if lastTime(run) < time then return #run + 1 end
  local low, high = 0, #run / WIDTH - 1
  while low < high do
    local middle = floor((low + high) / 2)
    if timeAt(run, middle * WIDTH + 1) >= time then high = middle else low = middle + 1 end
  end
  return low * WIDTH + 1
end

-- Changes the cost at a time, but not to below 0. Returns the new run and the change made.
local function change(run, time, amount)
  local position = seek(run, time)
  if position > #run then
    if amount <= 0 then return run, 0 end
    return run .. encode(ENTRY, time, amount), amount
  end
  local at, cost, rest = decode(ENTRY, run, position)
  if at ~= time then cost, rest = 0, position end
  amount = math.max(amount, -cost)
  local entry = cost + amount > 0 and encode(ENTRY, time, cost + amount) or ""
  return run:sub(1, position - 1) .. entry .. run:sub(rest), amount
end

-- Returns what is left of a run after a time, and the cost cut off.
local function cut(run, time)
  local position, dropped = 1, 0
  while position <= #run do
    local at, cost = decode(ENTRY, run, position)
    if at > time then break end
    position, dropped = position + WIDTH, dropped + cost
  end
  return position == 1 and run or run:sub(position), dropped
end

-- The position at which the costs add up to an amount, or nil; and what is left of the amount.
local function reach(run, amount)
  for position = 1, #run, WIDTH do
    local cost = decode("<d", run, position + 8)
    if cost >= amount then return position, amount end
    amount = amount - cost
  end
  return nil, amount
end
`;
