-- The short cut for fixed windows that have room, on a key that has no other usage and no line.

local clock = require('clock')

local pack, unpack = struct.pack, struct.unpack
local now, FORMAT = clock.now, require('meta').FORMAT

-- A record's header and what rate/init.lua puts before the usages.
local HEAD, SHORTEST_RECORD = '<c3dBdsdH', 31

-- A window and a fixed usage both begin with the same bytes, which are their shape.
local SHAPE_BYTES, USAGE_BYTES = 33, 57

-- Finds the end of the cool-down, and then each window's start, end and use.
local function room(rule, _, value, step, count)
  local cool_until, unmatched, usages_at = 0, 0, 1
  if value then
    if #value < SHORTEST_RECORD then
      return 0
    end
    local format, keep_until, charged_call, _
    format, keep_until, _, cool_until, charged_call, _, unmatched, usages_at = unpack(HEAD, value)
    local is_plain = format == FORMAT and #value + 1 == usages_at + unmatched * USAGE_BYTES
    local is_resend = charged_call == unpack('s', ARGV[step])
    if not is_plain or is_resend or keep_until <= now or cool_until > now then
      return 0
    end
  end

  local found = { cool_until, 0, 0, 0 }
  for index, window in ipairs(rule.windows) do
    local starts, ends, used = window.starts, window.ends, 0
    if now < starts or now >= ends or window.limit == 0 then
      return 0
    end
    local at = value and value:find(window.shape, usages_at, true)
    if at and (at - usages_at) % USAGE_BYTES == 0 then
      local old_starts, old_ends, old_used = unpack('<ddd', value, at + SHAPE_BYTES)
      if now < old_ends and now >= old_starts - window.span then
        starts, ends, used = old_starts, old_ends, old_used
      end
      unmatched = unmatched - 1
    end
    while count > 0 and used + count * window.cost > window.limit do
      count = count - 1
    end
    found[3 * index - 1], found[3 * index], found[3 * index + 1] = starts, ends, used
  end
  return unmatched == 0 and count or 0, found
end

-- Adds each step's readings to the reply.
local function take(rule, key, found, step, count, reply)
  local windows, usages, keep_until, length = rule.windows, '', 0, #reply
  for charges = 1, count do
    for index = 1, #windows do
      local window = windows[index]
      local remaining = window.limit - found[3 * index + 1] - charges * window.cost
      length = length + 1
      reply[length] = pack('<dd', remaining, found[3 * index])
    end
  end
  for index, window in ipairs(windows) do
    local ends, used = found[3 * index], found[3 * index + 1] + count * window.cost
    usages = pack('<c0c0ddd', usages, window.shape, found[3 * index - 1], ends, used)
    keep_until = ends > keep_until and ends or keep_until
  end
  local last_call = unpack('s', ARGV[step + count - 1])
  local head = pack(HEAD, FORMAT, keep_until, 0, found[1], last_call, now, #windows)
  redis.call('SET', key, head .. usages, 'PXAT', clock.expiry(keep_until))
end

local function read(terms, at)
  local windows, count = {}, terms:byte(at + 1)
  at = at + 2
  for index = 1, count do
    local _, span, limit, _, cost, is_on_calendar, starts, ends, after =
      unpack('<xdddddBdd', terms, at)
    if is_on_calendar == 0 then
      starts = now - now % span
      ends = starts + span
    end
    windows[index] = {
      shape = terms:sub(at, at + SHAPE_BYTES - 1),
      span = span, limit = limit, cost = cost, starts = starts, ends = ends,
    }
    at = after
  end
  return { false, room = room, take = take, key = 0, is_own = false, windows = windows }, at
end

return { read = read }
