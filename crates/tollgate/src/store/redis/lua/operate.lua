-- Steps that name a key rather than a rule: a gate's poll, and the operator's commands.

local cells = require('cell')
local record = require('record')
local state = require('state')

local now = state.now
local steps = {}

local NONE = -1
local PAGE = 32

-- Gives the file of a record's rule, or '' if it has none, its key, and where the step goes on.
-- A period's claim comes with its marker's key, and a marker is its own.
local function read_name(step, at)
  local file, key, marker, after = struct.unpack('<sHH', step, at)
  return { file = file, key = state.keys[key], marker = state.keys[marker] }, after
end

local function open(name)
  local cell = cells.open(require(name.file), name.key)
  cell.marker = name.marker
  return cell
end

-- For a record that has no rule.
local function kept_until(name)
  if name.marker then
    return record.marked_until(name.key)
  end
  local _, _, keep_until = record.get(name.key)
  return keep_until or 0
end

function steps.ping()
  return 'Y'
end

local function watched(is_found)
  local revision = meta.has_controls and require('controls').revision() or 0
  return struct.pack('<c1Bd', 'P', is_found and 1 or 0, revision)
end

function steps.watch_controls()
  return watched(true)
end

function steps.watch(step, at)
  local name, probe_at = read_name(step, at)
  if name.file == '' then
    return watched(false)
  end
  local line, cell, probe = require('line'), open(name), struct.unpack('s', step, probe_at)
  local is_found = probe == '' or line.find(cell, probe)
  if is_found and probe ~= '' then
    line.hear_from(cell, probe)
  end
  line.keep_present()
  cell.must_wake = true
  cells.close(cell)
  return state.dead_rows_remain and 'A' or watched(is_found)
end

function steps.release(step, at)
  local receipt, force, holder, since, name_at = struct.unpack('<HBsd', step, at)
  local name = read_name(step, name_at)
  if name.file ~= 'lock' and name.file ~= 'semaphore' then
    return struct.pack('<c1d', 'F', 0)
  end
  local cell, answer = open(name), 'A'
  if not state.dead_rows_remain then
    local released = record.once(state.keys[receipt], function()
      if holder == '' then
        return require('holders').release_all(cell, force == 1)
      end
      return require('holders').release_one(cell, holder, since, force == 1)
    end)
    answer = struct.pack('<c1d', 'F', released)
  end
  cells.close(cell)
  return answer
end

-- Says whether there was anything to forget.
local function reset(name)
  if name.file == '' then
    local existed = kept_until(name) > now
    record.remove(name.key)
    return existed
  end
  local cell = open(name)
  local existed = cells.keep_until(cell) > now
  -- Waiters that the rule's state held up go on in order. Without any, the line is in the way.
  if existed and cell.kind.needed_until(cell) <= now then
    require('line').drop(cell)
  end
  cell.kind.reset(cell)
  cell.must_wake = true
  cells.close(cell)
  return existed
end

local function list(packed_items)
  return struct.pack('<H', #packed_items) .. table.concat(packed_items)
end

-- Gives a key's state with that many `rows` of each list, packed, and until when it counts.
local function view_of(name, rows)
  local view = { rows = rows, holders = {}, waiters = {}, usage = {}, tickets = {}, failures = {} }
  if name.file == '' then
    view.keep_until = kept_until(name)
  else
    local cell = open(name)
    cell.kind.describe(cell, view)
    require('line').describe(cell, view)
    view.waiter_count = cell.waiting
    view.keep_until = cells.keep_until(cell)
    cells.close(cell)
  end
  return struct.pack(
    '<ddc0dddc0ddc0dc0c0ddBc0', view.keep_until,
    view.holder_count or 0, list(view.holders), view.in_use or 0, view.limit or 0,
    view.waiter_count or 0, list(view.waiters),
    view.paused_until or NONE, view.cool_until or NONE, list(view.usage),
    view.ticket_count or 0, list(view.tickets), list(view.failures),
    view.done_until or NONE, view.unserved_since or NONE, view.newest and 1 or 0, view.newest or ''
  ), view.keep_until
end

function steps.reset(step, at)
  local receipt, seen_digest, name_at = struct.unpack('<Hs', step, at)
  local name = read_name(step, name_at)
  local existed = record.once(state.keys[receipt], function()
    local is_as_seen = seen_digest == '' or seen_digest == redis.sha1hex((view_of(name, PAGE)))
    return is_as_seen and reset(name) and 1 or 0
  end)
  return existed == 1 and 'Y' or 'N'
end

function steps.inspect(step, at)
  local rows, name_at = struct.unpack('<H', step, at)
  local view, keep_until = view_of(read_name(step, name_at), rows)
  if state.dead_rows_remain then
    return 'A'
  end
  return keep_until > now and 'V' .. view or 'E'
end

return steps
