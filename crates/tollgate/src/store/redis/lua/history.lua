-- A guard's history: a hash of its runs by id, and a sorted set of the ids by their start.

local state = require('state')

local now = state.now
local history = {}

local PAGE, NONE = 32, -1

-- A run is its start, when it was last heard of, until when it counts as alive, and then two
-- strings that only a gate reads. The second is empty until it ends.
local RUN = '<dddHc0Hc0'

-- The field of the totals, which is no run's id since it has no dot.
local TOTALS_FIELD, TOTALS = 'totals', '<c3dddd'

-- Gives its two keys, and its totals unless it has expired.
local function open(name)
  local hash, order = ARGV[1] .. 'meta:history:' .. name, ARGV[1] .. 'meta:runs:' .. name
  local value = redis.call('HGET', hash, TOTALS_FIELD)
  if not value then
    return hash, order
  end
  local _, keep_until, count, keep, last_success = struct.unpack(TOTALS, value)
  local totals = {
    keep_until = keep_until, count = count, keep = keep, last_success = last_success,
  }
  return hash, order, keep_until > now and totals
end

local function trim(hash, order, totals)
  local excess = math.min(totals.count - totals.keep, PAGE)
  if excess > 0 then
    for _, oldest in ipairs(redis.call('ZRANGE', order, 0, excess - 1)) do
      redis.call('HDEL', hash, oldest)
      redis.call('ZREM', order, oldest)
      totals.count = totals.count - 1
    end
  end
end

function history.note(step, at)
  local name, id, started_at, start, ending, is_success, alive_for, keep, is_default, life =
    struct.unpack('<ssdHc0Hc0BddBd', step, at)
  local hash, order, totals = open(name)
  if not totals then
    redis.call('UNLINK', hash, order)
    totals = { keep_until = 0, count = 0, keep = 0, last_success = NONE }
  end
  local stored = redis.call('HGET', hash, id)
  if stored then
    local _, _, _, first_start, first_ending = struct.unpack(RUN, stored)
    if first_ending ~= '' then
      return 'Y'
    end
    start = first_start
  else
    totals.count = totals.count + 1
  end
  redis.call('ZADD', order, started_at, id)
  local entry = struct.pack(RUN, started_at, now, now + alive_for, #start, start, #ending, ending)
  redis.call('HSET', hash, id, entry)

  if is_default == 0 or keep > totals.keep then
    totals.keep = keep
  end
  trim(hash, order, totals)
  local keep_until = math.max(totals.keep_until, now + life)
  redis.call('HSET', hash, TOTALS_FIELD, struct.pack(
    TOTALS, FORMAT, keep_until,
    totals.count, totals.keep, is_success == 1 and now or totals.last_success
  ))
  redis.call('PEXPIREAT', hash, state.expiry(keep_until))
  redis.call('PEXPIREAT', order, state.expiry(keep_until))
  return 'Y'
end

function history.read(step, at)
  local name, with_runs = struct.unpack('<sB', step, at)
  local hash, order, totals = open(name)
  local ids = totals and with_runs == 1 and redis.call('ZRANGE', order, -totals.keep, -1) or {}
  local runs = {}
  for _, entry in ipairs(ids[1] and redis.call('HMGET', hash, unpack(ids)) or {}) do
    runs[#runs + 1] = entry or nil
  end
  state.rows_read = state.rows_read + #runs
  local last_success = totals and totals.last_success or NONE
  return struct.pack('<c1dH', 'H', last_success, #runs) .. table.concat(runs)
end

return history
