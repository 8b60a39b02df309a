-- A semaphore's holders once they have spilled, in the keys that spill.lua gives them.

local declared = require('declared')

local call = redis.call

-- Gives the key of the rows. If the call lacks it, the full rules ask for it.
local function open(record)
  assert(declared.has_spill(record.key, 'holders'))
  record.rows_key, record.ranks_key = declared.spill_keys(record.key, 'holders')
  return record.rows_key
end

-- Gives the row of each call in the group at that index in ARGV, or false.
local function fetch(record, group)
  local ids = {}
  for step = 1, ARGV[group + 1]:byte() do
    ids[step] = struct.unpack('s', ARGV[group + 1 + step])
  end
  return call('HMGET', open(record), unpack(ids))
end

-- Some rows, among which is the first to expire.
local function front(record)
  local first = call('ZRANGE', record.ranks_key, 0, 0)[1]
  local rows = { [first] = assert(call('HGET', record.rows_key, first)) }
  for id, row in pairs(record.rows) do
    rows[id] = row
  end
  return rows
end

local function save(record, keep_until)
  local rows_key, ranks_key = record.rows_key, record.ranks_key
  local fields, ranks, freed, length, score = {}, {}, {}, 0, nil
  local last_expiry
  for id, row in pairs(record.rows) do
    -- It is the first of the five numbers that a row ends with.
    local expiry = row and struct.unpack('<d', row, #row + 1 - 5 * 8)
    if not row then
      freed[#freed + 1] = id
    else
      score = expiry == last_expiry and score or string.format('%d', expiry)
      fields[length + 1], fields[length + 2], last_expiry = id, row, expiry
      ranks[length + 1], ranks[length + 2], length = score, id, length + 2
    end
  end
  -- A set that is new replaces what an earlier one left.
  if record.count == 0 or not record.is_spilled then
    call('UNLINK', rows_key, ranks_key)
  elseif freed[1] then
    call('HDEL', rows_key, unpack(freed))
    call('ZREM', ranks_key, unpack(freed))
  end
  if length > 0 then
    local expiry = meta.expiry(keep_until)
    call('HSET', rows_key, unpack(fields))
    call('ZADD', ranks_key, unpack(ranks))
    call('PEXPIREAT', rows_key, expiry)
    call('PEXPIREAT', ranks_key, expiry)
  end
end

return { open = open, fetch = fetch, front = front, save = save }
