-- The controls as they stand now, which is all that an admission needs of them.
--
-- A control is its serial, its start, its end, and then bytes that only a gate reads. Its serial
-- is negated once it has ended.

local now, HASH, AFTERLIFE = meta.now, ARGV[1] .. 'meta:controls:', 1.2e6

-- The words of the records whose keys can be suspended, and the ending of an override's id.
local OVERRIDES = {
  lock = '', claim = '', ordered = '', once = '', latest = '',
  rate = ':rate', semaphore = ':semaphore',
}

local function until_of(control)
  return (struct.unpack('<d', control, 17))
end

local function is_in_force(control)
  return struct.unpack('<d', control) > 0 and until_of(control) > now
end

local function as_ended(control, ended_at)
  local serial, since, _, terms_at = struct.unpack('<ddd', control)
  return struct.pack('<ddd', -math.abs(serial), since, ended_at) .. control:sub(terms_at)
end

-- The control as it stands now, unless it is forgotten.
local function as_of_now(control)
  if is_in_force(control) then
    return control
  end
  -- One that was lifted stays so, although the clock may have stepped back since.
  local ended_at = until_of(control)
  return ended_at <= now and now < ended_at + AFTERLIFE and as_ended(control, ended_at)
end

local current = {
  HASH = HASH, AFTERLIFE = AFTERLIFE,
  until_of = until_of, is_in_force = is_in_force, as_ended = as_ended,
}

-- Gives those of the ids that are in force or have just ended as an answer, and their serials.
function current.of(ids)
  local found, serials = {}, ''
  if ids[1] and meta.has_controls then
    for index, stored in ipairs(redis.call('HMGET', HASH, unpack(ids))) do
      local control = stored and as_of_now(stored)
      if control then
        found[#found + 1] = ids[index] .. '\0' .. control
        serials = serials .. control:sub(1, 8)
      end
    end
  end
  return struct.pack('<c1H', 'C', #found) .. table.concat(found), serials
end

-- The controls that concern an admission, as an answer, unless they are those that it assumed.
function current.unless_assumed(guard, assumed, slots)
  local ids = { guard .. ':guard' }
  for slot = 1, #slots do
    local word, key = require('split_key')(KEYS[slots:byte(slot)])
    local override = OVERRIDES[word]
    if override then
      -- A period's claim ends with its bucket.
      ids[#ids + 1] = (word == 'claim' and key:match('^(.*):') or key) .. ':key'
      ids[#ids + 1] = override ~= '' and key .. override or nil
    end
  end
  local answer, serials = current.of(ids)
  return serials ~= assumed and answer
end

return current
