-- The rate limit: a cost must fit in every window, each metered by its own algorithm.
--
-- A window and a usage both have a shape: `meter`, `period`, `span`, `limit` and `burst`. A usage's
-- is that of its latest charge, and it `ends` when it is as good as new. Meters judge by the
-- window's shape, which is the caller's own.

local cells = require('cell')
local state = require('state')

local now = state.now
local rate = {}

local function meter_of(algorithm)
  local file = algorithm == 0 and 'rate.fixed' or algorithm == 1 and 'rate.sliding' or 'rate.paced'
  return require(file)
end

local function new(key, cool_until, charged_call, charged_at)
  return {
    key = key, kind = rate, keep_until = 0, waiting = 0, stirred = false,
    usage = {}, cool_until = cool_until,
    -- The latest call to be charged, and when, so that its resend is not charged again.
    charged_call = charged_call, charged_at = charged_at,
    -- How much this step's charge left for those in line, and whether the step gave quota back.
    spare = 0, eased = false,
  }
end

function rate.blank(key)
  return new(key, 0, '', 0)
end

function rate.decode(key, value, at)
  local cool_until, charged_call, charged_at, count, after = struct.unpack('<dsdH', value, at)
  local cell = new(key, cool_until, charged_call, charged_at)
  for index = 1, count do
    local usage
    usage, after = meter_of(value:byte(after)).decode(value, after)
    -- Whoever decodes takes an error for a damaged record.
    assert(usage.span > 0 and usage.limit >= 0)
    cell.usage[index] = usage
  end
  return cell, after
end

function rate.encode(cell)
  local usage = cell.usage
  local value = struct.pack('<dsdH', cell.cool_until, cell.charged_call, cell.charged_at, #usage)
  for index = 1, #usage do
    value = value .. usage[index].meter.encode(usage[index])
  end
  return value
end

function rate.tidy(cell)
  cell.spare, cell.eased = 0, false
  for index = #cell.usage, 1, -1 do
    local usage = cell.usage[index]
    usage.meter.tidy(usage)
    local late_for = cell.waiting > 0 and usage.meter.LATE_FOR or 0
    if usage.ends + late_for <= now then
      table.remove(cell.usage, index)
    end
  end
end

function rate.wake(cell)
  local needed, is_first = 0, true
  require('line').wake_while(cell, function(row)
    needed = needed + row.weight
    local is_due = cell.eased or row.alarm <= now
    -- The first is woken even without room, so that it learns when to set its alarm.
    local goes = is_due and (is_first or (cell.spare > 0 and needed <= cell.spare))
    is_first = false
    return goes
  end)
end

function rate.needed_until(cell)
  local needed_until, usage = cell.cool_until, cell.usage
  for index = 1, #usage do
    if usage[index].ends > needed_until then
      needed_until = usage[index].ends
    end
  end
  return needed_until
end

function rate.reset(cell)
  cell.usage, cell.cool_until, cell.charged_call, cell.charged_at = {}, 0, '', 0
  cell.eased = true
end

-- Gives what remains, and when it resets.
local function reading(usage, shape)
  local remaining = usage.meter.remaining(usage, shape)
  if remaining < 0 then
    remaining = 0
  elseif remaining > shape.limit then
    remaining = shape.limit
  end
  return remaining, usage.ends > now and usage.ends or now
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

function rate.read(step, at, key)
  local waits, count, after = struct.unpack('<BB', step, at)
  local windows, is_stale = {}, false
  for index = 1, count do
    local algorithm, period, span, limit, burst, cost, is_on_calendar, starts, ends
    algorithm, period, span, limit, burst, cost, is_on_calendar, starts, ends, after =
      struct.unpack('<BdddddBdd', step, after)
    windows[index] = {
      meter = meter_of(algorithm), period = period, span = span, limit = limit, burst = burst,
      cost = cost, usage = false, is_new = false,
    }
    if is_on_calendar == 1 then
      is_stale = is_stale or now < starts or now >= ends
    end
    if starts < ends then
      windows[index].starts, windows[index].ends = starts, ends
    end
  end
  return {
    kind = rate, key = key, cell = false, waits = waits > 0,
    windows = windows, is_stale = is_stale,
  }, after
end

-- Gives each window its usage. One that is new joins the cell only if it is charged.
function rate.open(rule)
  local cell, windows = cells.open(rate, rule.key), rule.windows
  local usages = cell.usage
  rule.cell = cell
  for index = 1, #windows do
    local window = windows[index]
    for place = 1, #usages do
      local usage = usages[place]
      if usage.period == window.period and usage.meter == window.meter then
        window.usage = usage
        break
      end
    end
    if not window.usage then
      window.usage, window.is_new = window.meter.unused(window), true
    end
  end
end

local function usage_to_change(cell, window)
  if window.is_new then
    cell.usage[#cell.usage + 1] = window.usage
  end
  return window.usage
end

function rate.settle(step, at)
  local receipt, charged_at, actual, key, rule_at = struct.unpack('<HddH', step, at)
  require('record').once(state.keys[receipt], function()
    local rule = rate.read(step, rule_at, state.keys[key])
    rate.open(rule)
    local cell = rule.cell
    for _, window in ipairs(rule.windows) do
      window.meter.settle(usage_to_change(cell, window), window, charged_at, actual)
      cell.eased = cell.eased or actual < window.cost
    end
    cell.stirred = cell.eased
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
    cell.cool_until, cell.eased, cell.stirred = 0, is_cooling, is_cooling
    cells.close(cell)
    return is_cooling and 1 or 0
  end)
  return was_cooling == 1 and 'Y' or 'N'
end

-- When every window has room after `ahead`, or nil under a limit of 0, and which is the last to.
function rate.last_room(rule, ahead)
  local last, last_index, windows = now, nil, rule.windows
  for index = 1, #windows do
    local window = windows[index]
    local meter, limit, amount = window.meter, window.limit, window.cost + ahead
    if limit == 0 then
      return nil, index
    end
    local room_at = meter.room_at(window.usage, window, amount < limit and amount or limit)
    if ahead > 0 and amount > math.min(meter.remaining(window.usage, window), limit) then
      room_at = math.max(room_at, now + 1)
    end
    if room_at > last then
      last, last_index = room_at, index
    end
  end
  return rule.cell.cool_until > last and rule.cell.cool_until or last, last_index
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
  local cell, windows = rule.cell, rule.windows
  for index = 1, #windows do
    local window = windows[index]
    local usage = usage_to_change(cell, window)
    usage.span, usage.limit, usage.burst = window.span, window.limit, window.burst
    window.meter.charge(usage, window)
  end
  cell.charged_call, cell.charged_at = admit.call, now
  if cell.waiting > 0 then
    cell.spare = least_remaining(rule)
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

function rate.read_windows(rule)
  local packed, windows = '', rule.windows
  for index = 1, #windows do
    packed = struct.pack('<c0dd', packed, reading(windows[index].usage, windows[index]))
  end
  return packed
end

return rate
