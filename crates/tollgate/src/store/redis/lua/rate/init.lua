-- The rate limit: a cost must fit in every window, each metered by its own algorithm.

local cells = require('cell')
local state = require('state')

local now = state.now

-- This adds what needs a line or a whole cell.
local rate = require('rate.usage')
local reading = rate.reading

function rate.wake(cell)
  local needed, is_first = 0, true
  require('line').wake_while(cell, function(row)
    needed = needed + row.weight
    local is_due = cell.gave_back or row.alarm <= now
    -- The first is woken even without room, so that it learns when to set its alarm.
    local goes = is_due and (is_first or (cell.spare > 0 and needed <= cell.spare))
    is_first = false
    return goes
  end)
end

function rate.reset(cell)
  cell.usage, cell.cool_until, cell.charged_call, cell.charged_at = {}, 0, '', 0
  cell.gave_back = true
end

function rate.describe(cell, view)
  view.cool_until = cell.cool_until > now and cell.cool_until
  table.sort(cell.usage, function(a, b)
    if a.span ~= b.span then
      return a.span < b.span
    elseif a.period ~= b.period then
      return a.period < b.period
    end
    return a.meter.ALGORITHM < b.meter.ALGORITHM
  end)
  for index, usage in ipairs(cell.usage) do
    view.usage[index] = struct.pack(
      '<Bdddddd', usage.meter.ALGORITHM, usage.period, usage.span, usage.limit, usage.burst,
      reading(usage, usage)
    )
  end
end

function rate.open(rule)
  rate.attach(rule, cells.open(rate, rule.key))
end

function rate.settle(step, at)
  local receipt, charged_at, actual, key, rule_at = struct.unpack('<HddH', step, at)
  require('record').once(state.keys[receipt], function()
    local rule = rate.read(step, rule_at, state.keys[key])
    rate.open(rule)
    local cell = rule.cell
    for _, window in ipairs(rule.windows) do
      window.meter.settle(rate.usage_to_change(cell, window), window, charged_at, actual)
      cell.gave_back = cell.gave_back or actual < window.cost
    end
    cell.must_wake = cell.gave_back
    cells.close(cell)
  end)
  return 'Y'
end

function rate.cool_down(step, at)
  local key, length = struct.unpack('<Hd', step, at)
  local cell = cells.open(rate, state.keys[key])
  cell.cool_until = math.max(cell.cool_until, now + length)
  cells.close(cell)
  return 'Y'
end

function rate.end_cool_down(step, at)
  local receipt, key = struct.unpack('<HH', step, at)
  local was_cooling = require('record').once(state.keys[receipt], function()
    local cell = cells.open(rate, state.keys[key])
    local is_cooling = cell.cool_until > now
    cell.cool_until, cell.gave_back, cell.must_wake = 0, is_cooling, is_cooling
    cells.close(cell)
    return is_cooling and 1 or 0
  end)
  return was_cooling == 1 and 'Y' or 'N'
end

local function least_remaining(rule)
  local least
  for _, window in ipairs(rule.windows) do
    least = math.min(least or math.huge, (reading(window.usage, window)))
  end
  return least or 0
end

-- Gives the cost of the waiters ahead, the instant before which the call may not pass whatever
-- room there is, and whether it is the first.
local function ahead_of(rule, admit)
  local line, remaining = require('line'), least_remaining(rule)
  local cost, not_before, is_first = 0, 0, true
  local rank = line.rank_of(rule.cell, admit)
  local is_complete = line.walk(rule.cell, function(row)
    if not line.is_behind(admit.call, rank, row) then
      return false
    end
    cost, not_before, is_first = cost + row.weight, math.max(not_before, row.alarm), false
    return cost <= remaining
  end)
  return cost, is_complete and not_before or math.max(not_before, now + 1), is_first
end

function rate.taken_at(rule, call)
  return rule.cell.charged_call == call and rule.cell.charged_at
end

function rate.oversize(rule)
  local windows = rule.windows
  for index = 1, #windows do
    local window = windows[index]
    if window.cost > window.limit and window.limit > 0 then
      return { reason = 'cost_over_limit', is_final = true, window = index }
    end
  end
end

function rate.judge(rule, admit)
  local oversize = rate.oversize(rule)
  if oversize then
    return oversize
  end
  local ahead, not_before, is_first = 0, 0, true
  if rule.cell.waiting > 0 then
    ahead, not_before, is_first = ahead_of(rule, admit)
  end
  local retry_at, window = rate.last_room(rule, ahead)
  if retry_at and retry_at < not_before then
    retry_at = not_before
  end
  if retry_at and retry_at <= now then
    return nil
  end
  return {
    reason = 'rate_limited', window = window,
    retry_at = retry_at, look_again_at = is_first and retry_at,
  }
end

function rate.take(rule, admit)
  rate.charge(rule, admit.call)
  if rule.cell.waiting > 0 then
    rule.cell.spare = least_remaining(rule)
  end
end

function rate.demand(rule)
  local weight, limit = 0, math.huge
  for _, window in ipairs(rule.windows) do
    weight, limit = math.max(weight, window.cost), math.min(limit, window.limit)
  end
  if rule.windows[1] then
    return weight, limit
  end
end

return rate
