-- The sliding window: no span of its length holds more than the limit.
--
-- Charges within the same 64th of the span are lumped together under the time of the latest.
-- `lumps` is a flat list of instants and amounts, oldest first.

local now = meta.now
local sliding = { ALGORITHM = 1 }

local MAX_USAGE = 4e15

local function new(period, span, limit, burst, lumps)
  return {
    meter = sliding, period = period, span = span, limit = limit, burst = burst,
    lumps = lumps, ends = 0, used = 0,
  }
end

local function sum_up(usage)
  local lumps, used = usage.lumps, 0
  for index = 2, #lumps, 2 do
    used = used + lumps[index]
  end
  usage.used, usage.ends = used, lumps[1] and lumps[#lumps - 1] + usage.span or 0
end

function sliding.unused(window)
  return new(window.period, window.span, window.limit, window.burst, {})
end

-- Its totals are right once it has been tidied.
function sliding.decode(value, at)
  local period, span, limit, burst, count, lumps_at = struct.unpack('<xddddH', value, at)
  local lumps = { struct.unpack('<' .. string.rep('d', count), value, lumps_at) }
  local after = table.remove(lumps)
  return new(period, span, limit, burst, lumps), after
end

function sliding.encode(usage)
  return struct.pack(
    '<BddddH' .. string.rep('d', #usage.lumps), sliding.ALGORITHM,
    usage.period, usage.span, usage.limit, usage.burst, #usage.lumps, unpack(usage.lumps)
  )
end

function sliding.tidy(usage)
  local lumps, span = usage.lumps, usage.span
  local first, last = 1, #lumps
  while first < last and lumps[first] + span <= now do
    first = first + 2
  end
  -- Charges from far in the future are those of a clock that has since stepped back.
  while first < last and lumps[last - 1] > now + span do
    last = last - 2
  end
  if first > 1 or last < #lumps then
    usage.lumps = { unpack(lumps, first, last) }
  end
  sum_up(usage)
end

local function add(usage, shape, at, amount)
  local lumps, width = usage.lumps, math.floor(shape.span / 64)
  local slice_starts = at - at % width
  local place = #lumps - 1
  while place >= 1 and lumps[place] >= slice_starts + width do
    place = place - 2
  end
  if place >= 1 and lumps[place] >= slice_starts then
    lumps[place] = math.max(lumps[place], at)
    lumps[place + 1] = math.max(lumps[place + 1] + amount, 0)
  elseif amount > 0 then
    table.insert(lumps, place + 2, at)
    table.insert(lumps, place + 3, amount)
  end
  sum_up(usage)
end

function sliding.remaining(usage, shape)
  return shape.limit - usage.used
end

function sliding.room_at(usage, shape, amount)
  local lumps, excess, room_at = usage.lumps, usage.used + amount - shape.limit, now
  for index = 1, #lumps, 2 do
    if excess <= 0 then
      break
    end
    excess, room_at = excess - lumps[index + 1], lumps[index] + shape.span
  end
  return room_at
end

function sliding.charge(usage, window)
  if window.cost > 0 then
    add(usage, window, now, window.cost)
  end
end

function sliding.settle(usage, window, charged_at, actual)
  if now < charged_at + window.span then
    add(usage, window, charged_at, math.min(actual - window.cost, MAX_USAGE - usage.used))
  end
end

return sliding
