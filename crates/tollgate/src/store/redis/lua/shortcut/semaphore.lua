-- The short cut for a semaphore that has room, no line, and no lease that has expired.

local state = require('state')

local pack, unpack = struct.pack, struct.unpack
local now, values, FORMAT = state.now, state.values, state.FORMAT

-- A record's header and semaphore.lua's totals. Holders follow, as holders.lua packs them.
local HEAD, HEAD_BYTES = '<c3dBdddddd', 60
local HOLDER_TAG, SPILLED = '\1', '\5'
local MOST_INLINE_ROWS = 8

-- Gives what follows the totals, and the totals, unless the record is unusual.
local function open(value)
  if #value > HEAD_BYTES then
    local format, _, _, count, weight, first, last, generation, limit = unpack(HEAD, value)
    local rows = value:sub(HEAD_BYTES + 1)
    if format == FORMAT and first > now and (rows == SPILLED or rows:sub(1, 1) == HOLDER_TAG) then
      return rows, count, weight, first, last, generation, limit
    end
  end
end

-- Gives the call's packed row or false, and the set to change if the step goes through.
local function spilled_row(key, call)
  local set = require('spill').open(key, 'holders')
  return set:packed(call), set
end

-- Gives the instant until which a spilled record is kept.
local function stage_row(set, call, row, keep_until)
  local change = { set = set, call = call, row = row, keep_until = keep_until }
  state.staged_rows = state.staged_rows or {}
  state.staged_rows[#state.staged_rows + 1] = change
  return keep_until + set.GRACE
end

local function apply_rows()
  for _, change in ipairs(state.staged_rows) do
    change.set:change_packed(change.call, change.row, change.keep_until)
  end
end

-- Gives the id of the row that starts at `at`, and where the next starts.
local function row_at(rows, at)
  local id, _, _, numbers_at = unpack('xsss', rows, at)
  return id, numbers_at + 40
end

-- Gives nothing if an earlier set's keys are in the way.
local function stage_spilling(key, rows, keep_until)
  local set, at, drop_at = require('spill').open(key, 'holders'), 1, nil
  if redis.call('EXISTS', set.rows_key, set.ranks_key) == 0 then
    while at <= #rows do
      local id, after = row_at(rows, at)
      drop_at, at = stage_row(set, id, rows:sub(at, after - 1), keep_until), after
    end
  end
  return drop_at
end

local function admit(rule, key, who, readings)
  local rows, count, weight, first, last, generation = '', 0, 0, rule.expires, rule.expires, 0
  if values[key] then
    rows, count, weight, first, last, generation = open(values[key])
  end
  if not rows or weight + rule.weight > rule.limit then
    return nil
  end
  first = rule.expires < first and rule.expires or first
  last = rule.expires > last and rule.expires or last

  local call, keep_until = unpack('s', who), last
  local row = HOLDER_TAG .. who .. pack('<ddddd', rule.expires, now, rule.weight, 0, generation)
  if rows == SPILLED then
    local earlier, set = spilled_row(key, call)
    if earlier then
      return nil
    end
    keep_until = stage_row(set, call, row, last)
  elseif rows:find(HOLDER_TAG .. call, 1, true) then
    return nil
  elseif count < MOST_INLINE_ROWS then
    rows = rows .. row
  else
    rows, keep_until = SPILLED, stage_spilling(key, rows .. row, last)
  end
  count, weight = count + 1, weight + rule.weight
  local head = pack(HEAD, FORMAT, last, 0, count, weight, first, last, generation, rule.limit)
  return keep_until and head .. rows, keep_until, readings
end

-- Gives the call's row, and the other rows.
local function take_out(rows, call)
  local at = 1
  while at <= #rows do
    local id, after = row_at(rows, at)
    if id == call then
      return rows:sub(at, after - 1), rows:sub(1, at - 1) .. rows:sub(after)
    end
    at = after
  end
end

local function finish(key, call)
  local rows, count, weight, first, last, generation, limit = open(values[key] or '')
  local row, set
  if rows == SPILLED then
    row, set = spilled_row(key, call)
  elseif rows then
    row, rows = take_out(rows, call)
  end
  if not row then
    return nil
  end
  local keep_until = set and stage_row(set, call, false, last) or last
  if count == 1 then
    return false, 0
  end
  weight = weight - unpack('<d', row, #row - 23)
  local head = pack(HEAD, FORMAT, last, 0, count - 1, weight, first, last, generation, limit)
  return head .. rows, keep_until
end

local function read(terms, at)
  local ttl, limit, weight = unpack('<xdxdd', terms, at)
  return { admit = admit, finish = finish, expires = now + ttl, limit = limit, weight = weight }
end

return { read = read, apply_rows = apply_rows }
