/**
 * A log is made of runs: strings of packed (time, cost) entries in time order.
 *
 * - `tail` is the run of the newest charges. It lies in the record, and a short log has no more.
 * - A full tail becomes a page, a run in the hash `key`, under the time of its last charge.
 * - `index` is a run in the record too, with one entry for each page: that time and its whole cost.
 *
 * Pages grow with their number, so no question reads more than about the square root of the log.
 * Changed pages wait in `pages` until the record is saved; a refusal therefore writes nothing.
 */
export const chargeLog: string = /* lua */ `
local function chargeLog()
  local ENTRY, WIDTH, SHORTEST_PAGE = "<dd", 16, 32 * 16
  local Log = {}

  -- The position of the first entry at or after a time.
  local function seek(run, time)
    local low, high = 0, #run / WIDTH
    if high == 0 or decode("<d", run, #run - WIDTH + 1) < time then return #run + 1 end
    while low < high do
      local middle = floor((low + high) / 2)
      if decode("<d", run, middle * WIDTH + 1) >= time then high = middle else low = middle + 1 end
    end
    return low * WIDTH + 1
  end

  -- Changes the cost at a time, but not to below 0. Returns the new run and the change made.
  local function change(run, time, amount)
    local position = seek(run, time)
    local cost, rest = 0, position
    if position <= #run and decode("<d", run, position) == time then
      cost, rest = decode("<d", run, position + 8)
    end
    amount = max(amount, -cost)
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

  -- The position at which the costs add up to an amount, and how much of it falls to that entry.
  local function reach(run, amount)
    for position = 1, #run, WIDTH do
      local cost = decode("<d", run, position + 8)
      if cost >= amount then return position, amount end
      amount = amount - cost
    end
    return #run + 1, amount
  end

  -- The run for a position in the index, and its name. Past the index lies the tail.
  local function runAt(log, position)
    if position > #log.index then return log.tail end
    local name = log.index:sub(position, position + 7)
    -- If Redis has evicted the page, its index entry stands in: the same cost, leaving no sooner.
    log.read[name] = log.pages[name] or log.read[name] or redis.call("HGET", log.key, name)
      or log.index:sub(position, position + WIDTH - 1)
    return log.read[name], name
  end

  local function replace(log, name, run, amount)
    if not name then log.tail = run return end
    log.pages[name] = run
    log.index = change(log.index, decode("<d", name), amount)
  end

  -- Released slots thin pages out. Joining them keeps the index short.
  local function joinWithNext(log, position)
    local run, name = runAt(log, position)
    local nextRun, nextName = runAt(log, position + WIDTH)
    if #run + #nextRun > SHORTEST_PAGE then return end
    local cost = decode("<d", log.index, position + 8)
    replace(log, name, "", -cost)
    replace(log, nextName, run .. nextRun, cost)
  end

  local function sealTail(log)
    local _, cost = cut(log.tail, huge)
    replace(log, log.tail:sub(-WIDTH, -9), log.tail, cost)
    log.tail = ""
  end

  -- Removes the charges made up to a time, and returns their cost.
  function Log.dropThrough(log, time)
    local index, ofPages = cut(log.index, time)
    for position = 1, #log.index - #index, WIDTH do
      log.pages[log.index:sub(position, position + 7)] = ""
    end
    log.index = index
    local run, name = runAt(log, 1)
    local rest, ofRun = cut(run, time)
    if ofRun > 0 then replace(log, name, rest, -ofRun) end
    return ofPages + ofRun
  end

  -- The time of the earliest charge that has at most a cost after it, in a log of this total.
  function Log.timeLeaving(log, cost, total)
    if cost == 0 then
      local run = log.tail ~= "" and log.tail or runAt(log, #log.index - WIDTH + 1)
      return (decode("<d", run, #run - WIDTH + 1))
    end
    local position, amount = reach(log.index, total - cost)
    local run = runAt(log, position)
    return (decode("<d", run, (reach(run, amount))))
  end

  -- Changes the cost at a time, but not to below 0. Returns the change made.
  function Log.add(log, time, amount)
    local position = seek(log.index, time)
    local before, name = runAt(log, position)
    local run, changed = change(before, time, amount)
    replace(log, name, run, changed)
    if name and run ~= "" and #run < #before and #run <= SHORTEST_PAGE / 2 then
      joinWithNext(log, position)
    end
    if #log.tail > max(SHORTEST_PAGE, #log.index) then sealTail(log) end
    return changed
  end

  -- A short run of the same total. It is exact for the oldest charges, and for the times at which
  -- the log is down to the target and to 0.
  function Log.outline(log, target, total)
    local run = runAt(log, 1)
    if log.index ~= "" then run = run .. runAt(log, 1 + WIDTH) end
    run = run:sub(1, SHORTEST_PAGE)
    local _, covered = cut(run, huge)
    for _, left in ipairs({ target, 0 }) do
      if total - left > covered then
        run = run .. encode(ENTRY, Log.timeLeaving(log, left, total), total - left - covered)
        covered = total - left
      end
    end
    return run
  end

  return Log
end
`;
