-- One key's record while a batch works on it: the rule's own state, the key's line, and its rows.
--
-- A rule's file is the cell's `kind`. It has `blank`, `decode` and `encode` for its own state,
-- which follows the record's header and a zero byte. The rest is sections that each begin with a
-- tag. A lock or period with one lease and nothing else has a shorter form: the header, the byte
-- SOLE_LEASE, and then the lease's call, owner, label, start and fence.

local declared = require('declared')
local state = require('state')

local now, values = state.now, state.values
local cells = {}

-- Tags 1 to 4 are a row of that set, which is also the index of the set in a cell.
local SETS = 4
-- Tags 5 to 8 say that a set has spilled into keys of its own.
local LINE_TAG, LINE = 9, '<Bddddd'

local SOLE_LEASE_BODY = '<sssdd'

-- The cells that have been opened. Each is newer than its key's value.
local by_key, keys = {}, {}

local function set_of(tag, kind)
  local file = tag == 1 and 'holders' or tag == 2 and 'lock' or tag == 3 and 'line'
  -- Each rule that has tickets keeps them in its own way.
  return (file and require(file) or kind).ROWS
end

local function decode(kind, key, value, keep_until, at)
  if value:byte(at) == SOLE_LEASE then
    return kind.from_sole_lease(key, keep_until, struct.unpack(SOLE_LEASE_BODY, value, at + 1))
  end
  local cell
  cell, at = kind.decode(key, value, at + 1)
  while at <= #value do
    local tag = value:byte(at)
    if tag <= SETS then
      local rows = cell[tag] or {}
      rows[#rows + 1], at = set_of(tag, kind).decode(value, at)
      cell[tag] = rows
    elseif tag < LINE_TAG then
      local set = set_of(tag - SETS, kind)
      -- Without its keys the set seems empty, which does no harm to a step that is never written.
      if declared.ask_for_spill(key, set.name) then
        cell[tag - SETS] = require('spill').open(key, set.name, set)
      end
      at = at + 1
    else
      cell.waiting, cell.last_arrival, cell.line_until, cell.line_weight, cell.lowest_limit, at =
        struct.unpack('<xddddd', value, at)
    end
  end
  return cell
end

local function drop_spills(cell)
  for tag = 1, SETS do
    if cell[tag] and cell[tag].is_spilled then
      cell[tag]:drop()
    end
  end
end

function cells.open(kind, key)
  local cell = by_key[key]
  if not cell then
    keys[#keys + 1] = key
    local value = values[key]
    if value then
      local keep_until, at = state.header(key, value)
      local is_whole
      is_whole, cell = pcall(decode, kind, key, value, keep_until, at)
      if not is_whole then
        require('unreadable')(key)
      end
      cell.keep_until = keep_until
    end
  end
  if not cell then
    cell = kind.blank(key)
  elseif cell.keep_until <= now then
    drop_spills(cell)
    cell = kind.blank(key)
  else
    if cell.waiting > 0 then
      require('line').drop_if_stalled(cell)
    end
    if kind.tidy then
      kind.tidy(cell)
    end
  end
  by_key[key] = cell
  return cell
end

function cells.exists(key)
  if by_key[key] then
    return by_key[key].keep_until > now
  end
  return values[key] and state.header(key, values[key]) > now
end

local function needed_until(cell)
  local instant = cell.kind.needed_until(cell)
  return cell.waiting > 0 and cell.line_until > instant and cell.line_until or instant
end
cells.keep_until = needed_until

-- Wakes whoever the step has made room for, and works out how long the record is needed and
-- whether a set will spill.
function cells.close(cell)
  if cell.must_wake and cell.waiting > 0 then
    cell.kind.wake(cell)
  end
  cell.must_wake, cell.keep_until = false, needed_until(cell)
  for tag = 1, SETS do
    if cell[tag] and #cell[tag] > MOST_INLINE_ROWS then
      declared.ask_for_spill(cell.key, set_of(tag, cell.kind).name)
    end
  end
end

-- Reads a step's rules, which run from `at` to its end.
function cells.read_rules(step, at)
  local rules, count = {}, 0
  while at <= #step do
    local key, second_key, file, terms_at = struct.unpack('<HHs', step, at)
    count = count + 1
    rules[count], at = require(file).read(step, terms_at, state.keys[key], state.keys[second_key])
  end
  return rules
end

-- Gives the record and when Redis may drop it, and writes the rows that are not part of it.
local function encode(cell)
  local key, kind, drop_at = cell.key, cell.kind, cell.keep_until
  if kind.is_sole_lease and not cell.line_until and kind.is_sole_lease(cell) then
    local head = struct.pack('<c3dB', FORMAT, drop_at, SOLE_LEASE)
    return head .. struct.pack(SOLE_LEASE_BODY, kind.sole_lease(cell)), drop_at
  end
  local value = struct.pack('<c3dB', FORMAT, drop_at, 0) .. kind.encode(cell)
  if cell.line_until then
    value = value .. struct.pack(
      LINE, LINE_TAG, cell.waiting, cell.last_arrival, cell.line_until,
      cell.line_weight, cell.lowest_limit
    )
  end
  for tag = 1, SETS do
    local rows = cell[tag]
    if rows and (rows.is_spilled or #rows > MOST_INLINE_ROWS) then
      local spill = rows.is_spilled and rows or require('spill').begin(key, set_of(tag, kind), rows)
      if spill:save(cell.keep_until) then
        value = value .. string.char(tag + SETS)
        drop_at = cell.keep_until + SPILL_GRACE
      end
    elseif rows and rows[1] then
      local set = set_of(tag, kind)
      for index = 1, #rows do
        value = value .. set.encode(rows[index])
      end
    end
  end
  return value, drop_at
end

local function save(cell)
  local key, value, drop_at = cell.key, encode(cell)
  if value == values[key] then
    return
  end
  values[key] = value
  if drop_at >= FOREVER then
    redis.call('SET', key, value)
  else
    redis.call('SET', key, value, 'PXAT', state.expiry(drop_at))
  end
end

function state.save_cells()
  local gone = {}
  for index = 1, #keys do
    local cell = by_key[keys[index]]
    if cell.keep_until > now then
      save(cell)
    elseif values[cell.key] then
      drop_spills(cell)
      gone[#gone + 1], values[cell.key] = cell.key, false
    end
  end
  if gone[1] then
    redis.call('UNLINK', unpack(gone))
  end
  by_key, keys = {}, {}
end

-- The key that the caller gave a rule.
function cells.key_of(rule)
  local _, key = require('split_key')(rule.key)
  return rule.marker and key:match('^(.*):') or key
end

return cells
