-- A semaphore's holders once they have spilled, in the keys that spill.lua gives them.

local declared = require('declared')

local call = redis.call

-- Gives the key of the rows, and that of their ranks.
local function keys_of(of)
  if not of.rows_key then
    of.rows_key, of.ranks_key = declared.spill_keys(of.key, 'holders')
  end
  return of.rows_key, of.ranks_key
end

local function find(of, id)
  return call('HGET', keys_of(of), id)
end

-- The stored row that expires first, of those that have not been freed.
local function first(of)
  local _, ranks_key = keys_of(of)
  for _, id in ipairs(call('ZRANGE', ranks_key, 0, of.freed)) do
    if of.rows[id] == nil then
      return assert(find(of, id))
    end
  end
end

local function save(of, keep_until)
  local rows_key, ranks_key = keys_of(of)
  local fields, ranks, freed, length = {}, {}, {}, 0
  for id, row in pairs(of.rows) do
    if row then
      local score = string.format('%d', (struct.unpack('<d', row, #row - 39)))
      fields[length + 1], fields[length + 2] = id, row
      ranks[length + 1], ranks[length + 2], length = score, id, length + 2
    else
      freed[#freed + 1] = id
    end
  end
  -- A set that is new replaces what an earlier one left.
  if of.count == 0 or not of.is_spilled then
    call('UNLINK', rows_key, ranks_key)
  elseif freed[1] then
    call('HDEL', rows_key, unpack(freed))
    call('ZREM', ranks_key, unpack(freed))
  end
  if length > 0 then
    local expiry = require('clock').expiry(keep_until)
    call('HSET', rows_key, unpack(fields))
    call('ZADD', ranks_key, unpack(ranks))
    call('PEXPIREAT', rows_key, expiry)
    call('PEXPIREAT', ranks_key, expiry)
  end
end

return { find = find, first = first, save = save }
