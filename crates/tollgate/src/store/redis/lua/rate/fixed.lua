-- The fixed window: one count for each calendar bucket.

local now = meta.now
local fixed = { ALGORITHM = 0 }

local MAX_USAGE = 4e15

local function new(period, span, limit, burst, starts, ends, used, after)
  return {
    meter = fixed, period = period, span = span, limit = limit, burst = burst,
    starts = starts, ends = ends, used = used,
  }, after
end

function fixed.unused(window)
  local starts = window.starts or now - now % window.span
  local ends = window.ends or starts + window.span
  return (new(window.period, window.span, window.limit, window.burst, starts, ends, 0))
end

function fixed.decode(value, at)
  return new(struct.unpack('<xddddddd', value, at))
end

function fixed.encode(usage)
  return struct.pack(
    '<Bddddddd', fixed.ALGORITHM, usage.period, usage.span, usage.limit, usage.burst,
    usage.starts, usage.ends, usage.used
  )
end

function fixed.tidy(usage)
  -- A small step back must not refill the window, and a large one must not jam it.
  if now < usage.starts - usage.span then
    usage.ends = now
  end
end

function fixed.remaining(usage, shape)
  return shape.limit - usage.used
end

function fixed.room_at(usage, shape, amount)
  return usage.used + amount <= shape.limit and now or usage.ends
end

function fixed.charge(usage, window)
  usage.used = usage.used + window.cost
end

function fixed.settle(usage, window, charged_at, actual)
  if usage.starts <= charged_at and charged_at < usage.ends then
    usage.used = math.min(math.max(usage.used + actual - window.cost, 0), MAX_USAGE)
  end
end

return fixed
