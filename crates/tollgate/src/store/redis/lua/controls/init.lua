-- A namespace's controls: a hash by id, with one sorted set of the ids and one of their expiries.

local current = require('controls.current')

local now, HASH, AFTERLIFE, until_of = meta.now, current.HASH, current.AFTERLIFE, current.until_of
local IDS, EXPIRIES = HASH .. 'ids', HASH .. 'expiries'
local PAGE = 32

local CONTROL = '<dddHc0'

-- The field of the totals, which is no id since it has no colon.
local TOTALS_FIELD, TOTALS = 'totals', '<c3ddddd'

local controls = {}

local function live_totals()
  local value = meta.has_controls and redis.call('HGET', HASH, TOTALS_FIELD)
  if value then
    local _, keep_until, revision, lasting, expiring, last_expiry = struct.unpack(TOTALS, value)
    return keep_until > now
      and { revision = revision, lasting = lasting, expiring = expiring, last_expiry = last_expiry }
  end
end

local function drop_all()
  redis.call('UNLINK', HASH, IDS, EXPIRIES)
  meta.has_controls = false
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
    TOTALS, FORMAT, keep_until,
    totals.revision, totals.lasting, totals.expiring, totals.last_expiry
  ))
  meta.has_controls = true
  for _, key in ipairs({ HASH, IDS, EXPIRIES }) do
    if keep_until == FOREVER then
      redis.call('PERSIST', key)
    else
      redis.call('PEXPIREAT', key, meta.expiry(keep_until))
    end
  end
end

function controls.revision()
  local totals = live_totals()
  return totals and totals.revision or 0
end

function controls.read(step, at)
  local ids = {}
  while at <= #step do
    ids[#ids + 1], at = struct.unpack('s', step, at)
  end
  return (current.of(ids))
end

-- Gives the control that is in force under an id, and when it was set.
local function in_force(id)
  local control = live_totals() and redis.call('HGET', HASH, id)
  if control and current.is_in_force(control) then
    return control, (struct.unpack('<d', control, 9))
  end
end

-- Gives the new control, or none if the one that was set at `seen_at` has ended or been replaced.
function controls.set(step, at)
  local state = require('state')
  local receipt, id, terms, length, seen_at = struct.unpack('<HsHc0dd', step, at)
  local function control(serial, since)
    local ends = length < 0 and FOREVER or since + length
    return struct.pack(CONTROL, serial, since, ends, #terms, terms)
  end
  local serial, since = require('record').once(state.keys[receipt], function()
    local earlier, set_at = in_force(id)
    local has_ended = not earlier and 0 < seen_at and seen_at < FOREVER
    if has_ended or earlier and set_at > seen_at then
      return 0, 0
    end
    local totals = open()
    totals.revision = state.next_fence()
    remove(totals, id)
    add(totals, id, control(totals.revision, now))
    save(totals)
    return totals.revision, now
  end)
  if serial == 0 then
    return struct.pack('<c1H', 'C', 0)
  end
  return struct.pack('<c1Hs', 'C', 1, id) .. control(serial, since)
end

function controls.lift(step, at)
  local state = require('state')
  local receipt, id, seen_at = struct.unpack('<Hsd', step, at)
  local was_in_force = require('record').once(state.keys[receipt], function()
    local control, set_at = in_force(id)
    local totals, is_lifted = open(), control and set_at <= seen_at
    if is_lifted then
      totals.revision = state.next_fence()
      remove(totals, id)
      add(totals, id, current.as_ended(control, now))
    end
    save(totals)
    return is_lifted and 1 or 0
  end)
  return was_in_force == 1 and 'Y' or 'N'
end

return controls
