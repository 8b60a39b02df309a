-- The short cut for fixed windows that have room, on a key that has no other usage and no line.

local state = require('state')

local pack, unpack = struct.pack, struct.unpack
local now, values, FORMAT = state.now, state.values, state.FORMAT

-- A record's header and what rate/init.lua puts before the usages.
local HEAD, SHORTEST_RECORD = '<c3dBdsdH', 31

-- A window and a fixed usage both begin with the same bytes, which are their shape.
local SHAPE_BYTES, USAGE_BYTES = 33, 57

-- Gives the new record and how long it counts, and adds to the readings.
local function admit(rule, key, who, readings)
  local value, call = values[key], unpack('s', who)
  local cool_until, unmatched, usages_at = 0, 0, 1
  if value then
    if #value < SHORTEST_RECORD or value:sub(1, 3) ~= FORMAT then
      return nil
    end
    local _, keep_until, charged_call
    _, keep_until, _, cool_until, charged_call, _, unmatched, usages_at = unpack(HEAD, value)
    local has_sections = #value >= usages_at + unmatched * USAGE_BYTES
    if keep_until <= now or cool_until > now or charged_call == call or has_sections then
      return nil
    end
  end

  local usages, keep_until = '', 0
  for index = 1, #rule do
    local window = rule[index]
    local starts, ends, used = window.starts, window.ends, window.cost
    local at = value and value:find(window.shape, usages_at, true)
    if at and (at - usages_at) % USAGE_BYTES == 0 then
      local old_starts, old_ends, old_used = unpack('<ddd', value, at + SHAPE_BYTES)
      if now < old_ends and now >= old_starts - window.span then
        starts, ends, used = old_starts, old_ends, old_used + used
      end
      unmatched = unmatched - 1
    end
    if used > window.limit then
      return nil
    end
    usages = usages .. window.shape .. pack('<ddd', starts, ends, used)
    readings = readings .. pack('<dd', window.limit - used, ends)
    keep_until = ends > keep_until and ends or keep_until
  end
  if unmatched == 0 then
    local head = pack(HEAD, FORMAT, keep_until, 0, cool_until, call, now, #rule)
    return head .. usages, keep_until, readings
  end
end

local function read(terms, at)
  local rule, count = { admit = admit }, terms:byte(at + 1)
  at = at + 2
  for index = 1, count do
    local algorithm, _, span, limit, _, cost, is_on_calendar, starts, ends, after =
      unpack('<BdddddBdd', terms, at)
    if is_on_calendar == 0 then
      starts = now - now % span
      ends = starts + span
    end
    if algorithm ~= 0 or limit == 0 or now < starts or now >= ends then
      return nil
    end
    rule[index] = {
      shape = terms:sub(at, at + SHAPE_BYTES - 1),
      span = span, limit = limit, cost = cost, starts = starts, ends = ends,
    }
    at = after
  end
  return count > 0 and rule
end

return { read = read }
