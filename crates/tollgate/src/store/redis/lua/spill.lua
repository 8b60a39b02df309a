-- A set that has outgrown its record: a hash of the rows, and a sorted set of their ranks.
--
-- Changes are held back until the batch commits, and reads see through them.

local state = require('state')

local spill = {}
spill.__index = spill

-- By the key of their rows.
local opened = {}

-- The keys of sets that are gone: that of the ranks, by that of the rows.
local dropped = {}

-- `format` is the set's `ROWS`.
function spill.open(key, name, format)
  local rows_key, ranks_key = require('declared').spill_keys(key, name)
  local self = opened[rows_key]
  if not self then
    self = setmetatable({
      is_spilled = true, key = key, format = format,
      rows_key = rows_key, ranks_key = ranks_key,
      -- By id: the packed row that Redis has, the row as it is now, and whether they differ. A row
      -- that is absent is false.
      stored = {}, current = {}, changed = {}, changes = 0,
    }, spill)
    opened[rows_key] = self
  end
  return self
end

function spill:drop()
  opened[self.rows_key], dropped[self.rows_key] = nil, self.ranks_key
end

-- Only while committing.
function spill.begin(key, format, rows)
  local self = spill.open(key, format.name, format)
  redis.call('UNLINK', self.rows_key, self.ranks_key)
  dropped[self.rows_key] = nil
  for _, row in ipairs(rows) do
    self:change(row.id, row)
  end
  return self
end

function spill:find(id)
  if self.current[id] == nil then
    if self.stored[id] == nil then
      self.stored[id] = redis.call('HGET', self.rows_key, id)
    end
    if self.stored[id] then
      self.current[id] = self.format.decode(self.stored[id], 1)
      state.rows_read = state.rows_read + 1
    end
  end
  return self.current[id] or nil
end

function spill:change(id, row)
  self.current[id] = row
  if not self.changed[id] then
    self.changed[id], self.changes = true, self.changes + 1
  end
end

-- Some rows, nearly in order, among which are the first `limit`.
function spill:front(limit)
  local ids, unknown = {}, {}
  for _, id in ipairs(redis.call('ZRANGE', self.ranks_key, 0, limit + self.changes - 1)) do
    if #ids < limit and not self.changed[id] then
      ids[#ids + 1] = id
      if self.stored[id] == nil then
        unknown[#unknown + 1] = id
      end
    end
  end
  if unknown[1] then
    for index, value in ipairs(redis.call('HMGET', self.rows_key, unpack(unknown))) do
      self.stored[unknown[index]] = value
    end
  end

  local rows = {}
  for _, id in ipairs(ids) do
    if self.stored[id] then
      rows[#rows + 1] = self:find(id)
    else
      -- The hash was evicted without the sorted set.
      self:change(id, false)
    end
  end
  for id in pairs(self.changed) do
    rows[#rows + 1] = self:find(id)
  end
  return rows
end

-- How many rows come before `row`. Of those with its very rank, it counts at most `limit`.
function spill:count_before(row, limit)
  local precedes, rank = require('rows').precedes, string.format('%d', row.rank)
  local function count_if_before(other)
    return other and precedes(other.rank, other.id, row.rank, row.id) and 1 or 0
  end
  local count = redis.call('ZCOUNT', self.ranks_key, '-inf', '(' .. rank)
  local tied = redis.call('ZRANGE', self.ranks_key, rank, rank, 'BYSCORE', 'LIMIT', 0, limit)
  state.rows_read = state.rows_read + #tied
  for _, id in ipairs(tied) do
    count = count + count_if_before({ id = id, rank = row.rank })
  end
  for id in pairs(self.changed) do
    local stored = self.stored[id] and self.format.decode(self.stored[id], 1)
    count = count - count_if_before(stored) + count_if_before(self:find(id))
  end
  return count
end

local function write_changes(self)
  local fields, ranks, removed, count = {}, {}, {}, 0
  local last_rank, score
  for id in pairs(self.changed) do
    local row = self.current[id]
    if row then
      if row.rank ~= last_rank then
        last_rank, score = row.rank, string.format('%d', row.rank)
      end
      fields[count + 1], fields[count + 2] = id, self.format.encode(row)
      ranks[count + 1], ranks[count + 2] = score, id
      count = count + 2
    else
      removed[#removed + 1] = id
    end
  end
  if count > 0 then
    redis.call('HSET', self.rows_key, unpack(fields))
    redis.call('ZADD', self.ranks_key, unpack(ranks))
  end
  if removed[1] then
    redis.call('HDEL', self.rows_key, unpack(removed))
    redis.call('ZREM', self.ranks_key, unpack(removed))
  end
end

-- Writes the changes, and says whether any row is left.
function spill:save(keep_until)
  if self.changes == 0 and state.header(self.key, state.values[self.key]) == keep_until then
    return true
  end
  write_changes(self)
  if keep_until >= FOREVER then
    redis.call('PERSIST', self.rows_key)
    redis.call('PERSIST', self.ranks_key)
    return redis.call('EXISTS', self.rows_key) == 1
  end
  local expiry = state.expiry(keep_until + SPILL_GRACE)
  redis.call('PEXPIREAT', self.ranks_key, expiry)
  return redis.call('PEXPIREAT', self.rows_key, expiry) == 1
end

-- Runs after the cells have been saved.
function state.save_spills()
  for rows_key, ranks_key in pairs(dropped) do
    redis.call('UNLINK', rows_key, ranks_key)
  end
  opened, dropped = {}, {}
end

return spill
