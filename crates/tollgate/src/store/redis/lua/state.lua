-- The namespace as a batch sees it: read once, changed in memory, and written at the end.
--
-- Every record begins with 'tg', the format's number and the instant until which it counts. That
-- instant decides; a key's expiry only cleans up.

local clock = require('clock')

local now = clock.now
local FORMAT = 'tg\1'
local FOREVER = 9e15

-- The last fence is kept for this long, so fences rise through any smaller step of the clock.
local META_LIFE = 7 * 86400e6

local values = {}
local last_fence, is_meta_due = 0, ARGV[2] == '1'

local state = {
  FORMAT = FORMAT,
  FOREVER = FOREVER,
  now = now,
  -- What each key that has been read holds, or false.
  values = values,
  gate = '',
  wakes = false,
  -- A page of dead rows was dropped and more may follow, so a refusal cannot be trusted.
  untidy = false,
  rows_read = 0,
  -- Files that have changes to write each put a function here.
  savers = {},
}

function state.give_up(key, value)
  local is_newer = value and value:sub(1, 2) == 'tg' and (value:byte(3) or 0) > FORMAT:byte(3)
  state.unreadable = { is_newer and value:byte(3) < 32 and 'newer' or 'foreign', key }
  error('unreadable')
end

-- Gives the instant until which a record counts, and where its body starts.
function state.header(key, value)
  if #value >= 11 then
    local format, keep_until, at = struct.unpack('<c3d', value)
    if format == FORMAT then
      return keep_until, at
    end
  end
  state.give_up(key, value)
end

function state.load()
  local keys, found = KEYS, 0
  local stored = redis.call('MGET', unpack(keys))
  for index = 1, #keys do
    local value = stored[index]
    values[keys[index]] = value
    if value then
      found = found + 1
    end
  end
  -- MGET takes a key of another type for a missing one.
  if found < #keys and redis.call('EXISTS', unpack(keys)) > found then
    for index, key in ipairs(keys) do
      if not stored[index] and redis.call('EXISTS', key) == 1 then
        state.give_up(key)
      end
    end
  end
  if stored[1] then
    local _, at = state.header(keys[1], stored[1])
    if #stored[1] ~= at + 7 then
      state.give_up(keys[1])
    end
    last_fence = struct.unpack('<d', stored[1], at)
  end
end

function state.next_fence()
  last_fence = last_fence < now and now or last_fence + 1
  is_meta_due = true
  return last_fence
end

-- The argument of PXAT for an instant.
function state.expiry(instant)
  local expiry = math.ceil(instant / clock.ticks_per_expiry_unit) + clock.expiry_origin
  return string.format('%d', expiry)
end

function state.commit()
  local savers = state.savers
  for index = 1, #savers do
    savers[index]()
  end
  if is_meta_due then
    local keep_until = math.max(now, last_fence) + META_LIFE
    local meta = struct.pack('<c3dd', FORMAT, keep_until, last_fence)
    redis.call('SET', KEYS[1], meta, 'PXAT', state.expiry(keep_until))
  end
end

return state
