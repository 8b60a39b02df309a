-- A rate's windows and their usage, for the full rules and the fast path alike.
--
-- A window and a usage both have a shape: `meter`, `period`, `span`, `limit` and `burst`. A usage's
-- is that of its latest charge, and it `ends` when it is as good as new. Meters judge by the
-- window's shape, which is the caller's own.

local now = meta.now
local rate = {}

local function meter_of(algorithm)
  local file = algorithm == 0 and 'rate.fixed' or algorithm == 1 and 'rate.sliding' or 'rate.paced'
  return require(file)
end

local function new(key, cool_until, charged_call, charged_at)
  return {
    key = key, kind = rate, keep_until = 0, waiting = 0, must_wake = false,
    usage = {}, cool_until = cool_until,
    -- The latest call to be charged, and when, so that its resend is not charged again.
    charged_call = charged_call, charged_at = charged_at,
    -- How much this step's charge left for those in line, and whether the step gave quota back.
    spare = 0, gave_back = false,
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
  cell.spare, cell.gave_back = 0, false
  for index = #cell.usage, 1, -1 do
    local usage = cell.usage[index]
    usage.meter.tidy(usage)
    local late_for = cell.waiting > 0 and usage.meter.LATE_FOR or 0
    if usage.ends + late_for <= now then
      table.remove(cell.usage, index)
    end
  end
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
function rate.attach(rule, cell)
  local windows, usages = rule.windows, cell.usage
  rule.cell = cell
  for index = 1, #windows do
    local window = windows[index]
    window.usage, window.is_new = false, false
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

function rate.charge(rule, call)
  local cell, windows = rule.cell, rule.windows
  for index = 1, #windows do
    local window = windows[index]
    local usage = usage_to_change(cell, window)
    usage.span, usage.limit, usage.burst = window.span, window.limit, window.burst
    window.meter.charge(usage, window)
  end
  cell.charged_call, cell.charged_at = call, now
end

function rate.read_windows(rule)
  local packed, windows = '', rule.windows
  for index = 1, #windows do
    packed = struct.pack('<c0dd', packed, reading(windows[index].usage, windows[index]))
  end
  return packed
end

rate.reading, rate.usage_to_change = reading, usage_to_change

return rate
