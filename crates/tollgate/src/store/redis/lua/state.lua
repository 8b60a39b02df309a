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

local values, changed = {}, {}
local stored_fence = 0

local state = {
  FORMAT = FORMAT,
  FOREVER = FOREVER,
  -- A cell's record that is one lease and nothing else has this byte after its header.
  SOLE_LEASE = 1,
  -- A marker is exactly this, so its key's expiry is all that says how long it counts.
  DONE = '1',
  now = now,
  -- What each key that has been read holds, or false.
  values = values,
  -- Until when each value that has been changed counts.
  changed = changed,
  -- The cells that have been opened, by key. Each is newer than its key's value.
  cells = {},
  gate = '',
  wakes = false,
  -- A page of dead rows was dropped and more may follow, so a refusal cannot be trusted.
  untidy = false,
  rows_read = 0,
  last_fence = 0,
  staged_rows = false,
  -- cell.lua and spill.lua put a function here, if they are required.
  save_cells = false,
  save_spills = false,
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
    stored_fence = struct.unpack('<d', stored[1], at)
    state.last_fence = stored_fence
  end
end

function state.next_fence()
  state.last_fence = math.max(now, state.last_fence + 1)
  return state.last_fence
end

-- The argument of PXAT for an instant.
function state.expiry(instant)
  local expiry = math.ceil(instant / clock.ticks_per_expiry_unit) + clock.expiry_origin
  return string.format('%d', expiry)
end

function state.commit()
  local gone, expiries = {}, {}
  for key, keep_until in pairs(changed) do
    if values[key] then
      local expiry = expiries[keep_until] or state.expiry(keep_until)
      expiries[keep_until] = expiry
      redis.call('SET', key, values[key], 'PXAT', expiry)
    else
      gone[#gone + 1] = key
    end
  end
  if gone[1] then
    redis.call('UNLINK', unpack(gone))
  end
  if state.save_cells then
    state.save_cells()
  end
  if state.save_spills then
    state.save_spills()
  end
  local last_fence = state.last_fence
  if last_fence > stored_fence or ARGV[2] == '1' then
    local keep_until = math.max(now, last_fence) + META_LIFE
    local meta = struct.pack('<c3dd', FORMAT, keep_until, last_fence)
    redis.call('SET', KEYS[1], meta, 'PXAT', state.expiry(keep_until))
  end
end

return state
