-- The namespace's format, its last fence, and whether it has controls.
--
-- Every record begins with 'tg', the format's number and the instant until which it counts. That
-- instant decides; a key's expiry only cleans up.

local clock = require('clock')

local FORMAT = 'tg\1'

-- The last fence is kept for this long, so fences rise through any smaller step of the clock.
local LIFE = 7 * 86400e6

local stored_fence, last_fence

local meta = {
  FORMAT = FORMAT,
  -- A cell's record that is one lease and nothing else has this byte after its header.
  SOLE_LEASE = 1,
  -- A marker is exactly this, so its key's expiry is all that says how long it counts.
  DONE = '1',
  -- A set with more rows than this spills out of its record, into keys of its own.
  MOST_INLINE_ROWS = 8,
  -- Redis frees an expired key in one go, however large. So those keys and their record outlast
  -- their use, which lets the next step UNLINK them.
  SPILL_GRACE = 60e6,
  unreadable = false,
  CONTROLS = ARGV[1] .. 'meta:controls:',
  -- How many keys of that name there are, once a step has asked. controls.lua keeps it true.
  control_hashes = false,
}

-- Most namespaces have none, and pay only for this.
function meta.has_controls()
  meta.control_hashes = meta.control_hashes or redis.call('EXISTS', meta.CONTROLS)
  return meta.control_hashes == 1
end

-- Gives the word for a record's kind, without any `meta:`, and the key that follows it.
function meta.split_key(key)
  local word, rest = key:match('^([%l_]+):(.*)$', #ARGV[1] + 1)
  if word == 'meta' then
    return rest:match('^([%l_]+):(.*)$')
  end
  return word, rest
end

function meta.give_up(key, value)
  local is_newer = value and value:sub(1, 2) == 'tg' and (value:byte(3) or 0) > FORMAT:byte(3)
  meta.unreadable = { is_newer and value:byte(3) < 32 and 'newer' or 'foreign', key }
  error('unreadable')
end

function meta.load(value)
  local format, fence = FORMAT, 0
  if value and #value == 19 then
    format, fence = struct.unpack('<c3xxxxxxxxd', value)
  elseif value then
    format = nil
  end
  if format ~= FORMAT then
    meta.give_up(KEYS[1], value)
  end
  stored_fence, last_fence = fence, fence
end

-- Takes `count` fences in a row, and gives the first.
function meta.take_fences(count)
  local first = last_fence < clock.now and clock.now or last_fence + 1
  last_fence = first + count - 1
  return first
end

function meta.last_fence()
  return last_fence
end

function meta.give_back_after(fence)
  last_fence = fence
end

function meta.save()
  if last_fence and (last_fence > stored_fence or ARGV[2] == '1') then
    local keep_until = (last_fence < clock.now and clock.now or last_fence) + LIFE
    local value = struct.pack('<c3dd', FORMAT, keep_until, last_fence)
    redis.call('SET', KEYS[1], value, 'PXAT', clock.expiry(keep_until))
  end
end

return meta
