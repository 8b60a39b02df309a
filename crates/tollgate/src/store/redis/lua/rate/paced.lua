-- The paced window: a debt that drains evenly at `limit` per span.
--
-- A debt is the exact fraction `whole + part / span`, with `part` from 0 to below the span. It is
-- passed as those two numbers, since their product would not fit in a double.

local now = meta.now
local paced = { ALGORITHM = 2, LATE_FOR = 20e3 }

local MAX_USAGE = 4e15
local MOST_BACKDATED = 5e3
local LONGEST_DRAIN = 10 * 3653 * 86400e6

-- Above any debt and any wait, and below 2^53.
local BEYOND = 8e15

-- The exact quotient and remainder of a * b / divisor. The quotient stops at BEYOND.
local function multiply_divide(a, b, divisor)
  local product = a * b
  if product < BEYOND then
    return math.floor(product / divisor), product % divisor
  elseif product / divisor >= BEYOND then
    return BEYOND, 0
  end
  -- Long multiplication by the bits of `a`, reduced as it goes.
  local b_quotient, b_remainder = math.floor(b / divisor), b % divisor
  local quotient, remainder = 0, 0
  for exponent = 52, 0, -1 do
    quotient, remainder = 2 * quotient, 2 * remainder
    if a >= 2 ^ exponent then
      a = a - 2 ^ exponent
      quotient, remainder = quotient + b_quotient, remainder + b_remainder
    end
    quotient, remainder = quotient + math.floor(remainder / divisor), remainder % divisor
  end
  return quotient, remainder
end

-- The difference of two debts, or no debt if it is negative.
local function less(shape, whole, part, other_whole, other_part)
  whole, part = whole - other_whole, part - other_part
  if part < 0 then
    whole, part = whole - 1, part + shape.span
  end
  if whole < 0 then
    return 0, 0
  end
  return whole, part
end

local function drained_since(shape, instant)
  return multiply_divide(math.max(now - instant, 0), shape.limit, shape.span)
end

local function time_to_drain(shape, whole, part)
  local limit = math.max(shape.limit, 1)
  local ticks, remainder = multiply_divide(whole, shape.span, limit)
  return math.min(ticks + math.floor((remainder + part + limit - 1) / limit), LONGEST_DRAIN)
end

local function debt(usage, shape)
  if now >= usage.ends then
    return 0, 0
  end
  return less(shape, usage.whole, usage.part, drained_since(shape, usage.at))
end

-- The time that back-dated charges have gained, and later ones have yet to pay back.
local function owed_by(usage, shape)
  local owed = usage.ends - usage.at - time_to_drain(shape, usage.whole, usage.part)
  -- Otherwise the limit has changed.
  return owed >= 0 and owed <= MOST_BACKDATED and owed or 0
end

-- How far a charge brings the next turn forward, which is negative while it pays time back, and
-- how much is owed after it.
local function backdating(usage, window)
  local owed = owed_by(usage, window)
  local late = math.max(now - (usage.ends - owed), 0)
  local gap = time_to_drain(window, window.cost, 0)
  local rest_of_span = math.max(window.span - gap, 0)
  local most = math.min(MOST_BACKDATED, math.floor(gap / 2), math.floor(rest_of_span / 50))
  local delay = math.max(late - most, math.min(owed, math.ceil(gap / 50)))
  return late - delay, math.max(late - delay, owed - delay, 0)
end

local function set_debt(usage, shape, at, owed, whole, part)
  if part >= shape.span then
    whole, part = whole + 1, part - shape.span
  end
  if whole >= MAX_USAGE then
    whole, part = MAX_USAGE, 0
  end
  usage.at, usage.whole, usage.part = at, whole, part
  usage.ends = at + time_to_drain(shape, whole, part) + owed
end

local function new(period, span, limit, burst, at, whole, part, ends, after)
  return {
    meter = paced, period = period, span = span, limit = limit, burst = burst,
    at = at, whole = whole, part = part, ends = ends,
  }, after
end

function paced.unused(window)
  return (new(window.period, window.span, window.limit, window.burst, now, 0, 0, now))
end

function paced.decode(value, at)
  return new(struct.unpack('<xdddddddd', value, at))
end

function paced.encode(usage)
  return struct.pack(
    '<Bdddddddd', paced.ALGORITHM, usage.period, usage.span, usage.limit, usage.burst,
    usage.at, usage.whole, usage.part, usage.ends
  )
end

function paced.tidy(usage)
  -- The debt steps back with the clock, rather than standing still until it catches up.
  if now < usage.at then
    usage.at, usage.ends = now, usage.ends - (usage.at - now)
  end
end

function paced.remaining(usage, shape)
  local whole, part = debt(usage, shape)
  return shape.burst - whole - (part > 0 and 1 or 0)
end

function paced.room_at(usage, shape, amount)
  local whole, part = debt(usage, shape)
  local allowed = shape.burst - math.min(amount, shape.burst)
  local wait = time_to_drain(shape, less(shape, whole, part, allowed, 0))
  return math.min(now + wait, math.max(usage.ends, now))
end

function paced.charge(usage, window)
  local whole, part = debt(usage, window)
  local gain, owed = backdating(usage, window)
  local back, back_part = drained_since(window, now + gain)
  whole, part = whole + window.cost + back, part + back_part
  set_debt(usage, window, now - math.max(gain, 0), owed, whole, part)
end

function paced.settle(usage, window, charged_at, actual)
  if now >= charged_at + window.span then
    return
  end
  -- What has drained already made room for others, and cannot be given back as well.
  local back, back_part = less(window, window.cost, 0, drained_since(window, charged_at))
  if window.cost - actual <= back then
    back, back_part = window.cost - actual, 0
  end
  local whole, part = debt(usage, window)
  local owed = math.max(math.min(owed_by(usage, window), usage.ends - now), 0)
  set_debt(usage, window, now, owed, less(window, whole, part, back, back_part))
end

return paced
