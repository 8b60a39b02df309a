-- A set that has outgrown its record: a hash of the rows, and a sorted set of their ranks.
--
-- Changes are held back until the batch commits, and reads see through them.

local state = require('state')

local spill = {}
spill.__index = spill

-- Redis frees an expired key in one go, however large. So these keys and their record outlast
-- their use, which lets the next step UNLINK them.
spill.GRACE = 60e6

function spill.open(key, set)
  local prefix = ARGV[1]
  local name = set.name .. ':' .. key:sub(#prefix + 1)
  return setmetatable({
    is_spilled = true,
    set = set,
    rows_key = prefix .. 'rows:' .. name,
    ranks_key = prefix .. 'ranks:' .. name,
    -- By id: the row or false, the rank that Redis has, and whether they differ.
    known = {},
    stored_rank = {},
    changed = {},
    changes = 0,
  }, spill)
end

function spill:drop()
  state.dropped_spills = state.dropped_spills or {}
  state.dropped_spills[self.rows_key] = self.ranks_key
end

function spill.unlink_dropped()
  for rows_key, ranks_key in pairs(state.dropped_spills) do
    redis.call('UNLINK', rows_key, ranks_key)
  end
end

-- Only while committing.
function spill.begin(key, set, rows)
  local self = spill.open(key, set)
  redis.call('UNLINK', self.rows_key, self.ranks_key)
  if state.dropped_spills then
    state.dropped_spills[self.rows_key] = nil
  end
  for _, row in ipairs(rows) do
    self:change(row.id, row)
  end
  return self
end

function spill:learn(id, value)
  local row = value and self.set.decode(value, 1)
  self.known[id], self.stored_rank[id] = row, row and row.rank
  state.rows_read = state.rows_read + 1
end

function spill:find(id)
  if self.known[id] == nil then
    self:learn(id, redis.call('HGET', self.rows_key, id))
  end
  return self.known[id] or nil
end

function spill:change(id, row)
  self.known[id] = row
  if not self.changed[id] then
    self.changed[id] = true
    self.changes = self.changes + 1
  end
end

-- Some rows, nearly in order, among which are the first `limit`.
function spill:front(limit)
  local ids, unknown = {}, {}
  for _, id in ipairs(redis.call('ZRANGE', self.ranks_key, 0, limit + self.changes - 1)) do
    if #ids < limit and not self.changed[id] then
      ids[#ids + 1] = id
      if self.known[id] == nil then
        unknown[#unknown + 1] = id
      end
    end
  end
  if unknown[1] then
    for index, value in ipairs(redis.call('HMGET', self.rows_key, unpack(unknown))) do
      self:learn(unknown[index], value)
    end
  end

  local rows = {}
  for _, id in ipairs(ids) do
    if self.known[id] then
      rows[#rows + 1] = self.known[id]
    else
      -- The hash was evicted without the sorted set.
      self:change(id, false)
    end
  end
  for id in pairs(self.changed) do
    rows[#rows + 1] = self.known[id] or nil
  end
  return rows
end

-- How many rows come before `row`. Of those with its very rank, it counts at most `limit`.
function spill:count_before(row, limit)
  local precedes, rank = require('rows').precedes, string.format('%d', row.rank)
  local count = redis.call('ZCOUNT', self.ranks_key, '-inf', '(' .. rank)
  local tied = redis.call('ZRANGE', self.ranks_key, rank, rank, 'BYSCORE', 'LIMIT', 0, limit)
  state.rows_read = state.rows_read + #tied
  for _, id in ipairs(tied) do
    if precedes(row.rank, id, row.rank, row.id) then
      count = count + 1
    end
  end
  for id in pairs(self.changed) do
    if self.stored_rank[id] and precedes(self.stored_rank[id], id, row.rank, row.id) then
      count = count - 1
    end
    if self.known[id] and precedes(self.known[id].rank, id, row.rank, row.id) then
      count = count + 1
    end
  end
  return count
end

-- Writes the changes, and says whether any row is left.
function spill:save(cell)
  local fields, ranks, removed, count = {}, {}, {}, 0
  for id in pairs(self.changed) do
    local row = self.known[id]
    if row then
      fields[count + 1], fields[count + 2] = id, self.set.encode(row)
      ranks[count + 1], ranks[count + 2] = string.format('%d', row.rank), id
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

  local stored = state.values[cell.key]
  if self.changes == 0 and state.header(cell.key, stored) == cell.keep_until then
    return true
  elseif cell.keep_until >= state.FOREVER then
    redis.call('PERSIST', self.rows_key)
    redis.call('PERSIST', self.ranks_key)
    return redis.call('EXISTS', self.rows_key) == 1
  end
  local expiry = state.expiry(cell.keep_until + spill.GRACE)
  redis.call('PEXPIREAT', self.ranks_key, expiry)
  return redis.call('PEXPIREAT', self.rows_key, expiry) == 1
end

return spill
