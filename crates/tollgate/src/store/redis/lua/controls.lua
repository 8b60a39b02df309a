-- A namespace's controls: a hash by id, with one sorted set of the ids and one of their expiries.

local clock = require('clock')
local meta = require('meta')
local run = require('run')

local now, HASH = clock.now, meta.CONTROLS
local IDS, EXPIRIES = HASH .. 'ids', HASH .. 'expiries'
local FOREVER, PAGE, AFTERLIFE = 9e15, 32, 1.2e6

-- A control is its serial, its start, its end, and then bytes that only a gate reads. Its serial
-- is negated once it has ended.
local CONTROL = '<dddHc0'

-- The field of the totals, which is no id since it has no colon.
local TOTALS_FIELD, TOTALS = 'totals', '<c3ddddd'

-- The words of the records whose keys can be suspended, and the ending of an override's id.
local OVERRIDES = {
  lock = '', claim = '', ordered = '', once = '', latest = '',
  rate = ':rate', semaphore = ':semaphore',
}

local controls = {}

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

local function live_totals()
  local value = meta.has_controls() and redis.call('HGET', HASH, TOTALS_FIELD)
  if value then
    local _, keep_until, revision, lasting, expiring, last_expiry = struct.unpack(TOTALS, value)
    return keep_until > now
      and { revision = revision, lasting = lasting, expiring = expiring, last_expiry = last_expiry }
  end
end

local function drop_all()
  redis.call('UNLINK', HASH, IDS, EXPIRIES)
  meta.control_hashes = 0
end

local function add(totals, id, control)
  redis.call('HSET', HASH, id, control)
  redis.call('ZADD', IDS, 0, id)
  if until_of(control) == FOREVER then
    totals.lasting = totals.lasting + 1
  else
    local forgotten_at = until_of(control) + AFTERLIFE
    redis.call('ZADD', EXPIRIES, forgotten_at, id)
    totals.expiring = totals.expiring + 1
    totals.last_expiry = math.max(totals.last_expiry, forgotten_at)
  end
end

local function remove(totals, id)
  local control = redis.call('HGET', HASH, id)
  if not control then
    return
  end
  redis.call('HDEL', HASH, id)
  redis.call('ZREM', IDS, id)
  if until_of(control) == FOREVER then
    totals.lasting = totals.lasting - 1
  else
    redis.call('ZREM', EXPIRIES, id)
    totals.expiring = totals.expiring - 1
  end
end

-- Drops a page of expired controls, and so more than a step adds.
local function open()
  local totals = live_totals()
  if not totals then
    drop_all()
    return { revision = 0, lasting = 0, expiring = 0, last_expiry = 0 }
  end
  for _, id in ipairs(redis.call('ZRANGE', EXPIRIES, '-inf', now, 'BYSCORE', 'LIMIT', 0, PAGE)) do
    remove(totals, id)
  end
  return totals
end

local function save(totals)
  if totals.lasting <= 0 and totals.expiring <= 0 then
    return drop_all()
  end
  local keep_until = totals.lasting > 0 and FOREVER or totals.last_expiry
  redis.call('HSET', HASH, TOTALS_FIELD, struct.pack(
    TOTALS, meta.FORMAT, keep_until,
    totals.revision, totals.lasting, totals.expiring, totals.last_expiry
  ))
  meta.control_hashes = 1
  for _, key in ipairs({ HASH, IDS, EXPIRIES }) do
    if keep_until == FOREVER then
      redis.call('PERSIST', key)
    else
      redis.call('PEXPIREAT', key, clock.expiry(keep_until))
    end
  end
end

function controls.revision()
  local totals = live_totals()
  return totals and totals.revision or 0
end

-- Gives those of the ids that are in force or have just ended as an answer, and their serials.
local function current(ids)
  local found, serials = {}, ''
  if ids[1] and meta.has_controls() then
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
-- It is the run's next step, or `offset` steps later.
function controls.unless_assumed(guard, assumed, offset)
  local ids = { guard .. ':guard' }
  for slot = 1, run.slots do
    local index, is_own = run.key(slot)
    local word, key = meta.split_key(KEYS[is_own and index + offset or index])
    local override = OVERRIDES[word]
    if override then
      -- A period's claim ends with its bucket.
      ids[#ids + 1] = (word == 'claim' and key:match('^(.*):') or key) .. ':key'
      ids[#ids + 1] = override ~= '' and key .. override or nil
    end
  end
  local answer, serials = current(ids)
  return serials ~= assumed and answer
end

function controls.read(step, at)
  local ids = {}
  while at <= #step do
    ids[#ids + 1], at = struct.unpack('s', step, at)
  end
  return (current(ids))
end

function controls.set(step, at)
  local state = require('state')
  local receipt, id, terms, length = struct.unpack('<HsHc0d', step, at)
  local function control(serial, since)
    local ends = length < 0 and FOREVER or since + length
    return struct.pack(CONTROL, serial, since, ends, #terms, terms)
  end
  local serial, since = require('record').once(state.keys[receipt], function()
    local totals = open()
    totals.revision = state.next_fence()
    remove(totals, id)
    add(totals, id, control(totals.revision, now))
    save(totals)
    return totals.revision, now
  end)
  return struct.pack('<c1Hs', 'C', 1, id) .. control(serial, since)
end

function controls.lift(step, at)
  local state = require('state')
  local receipt, id = struct.unpack('<Hs', step, at)
  local was_in_force = require('record').once(state.keys[receipt], function()
    local totals = open()
    local control = redis.call('HGET', HASH, id)
    local is_lifted = control and is_in_force(control)
    if is_lifted then
      totals.revision = state.next_fence()
      remove(totals, id)
      add(totals, id, as_ended(control, now))
    end
    save(totals)
    return is_lifted and 1 or 0
  end)
  return was_in_force == 1 and 'Y' or 'N'
end

return controls
