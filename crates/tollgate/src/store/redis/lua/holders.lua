-- The leases on a lock or semaphore: a row each, named by the call and ranked by its expiry.
--
-- A cell keeps their `count` and `weight`, bounds on their expiries, and a `generation` whose
-- raising revokes them all.

local rows = require('rows')
local state = require('state')

local now = state.now
local holders = {}

local HOLDERS = 1
local PAGE = 32
local BEFORE_EVERY_GENERATION = -1

holders.ROWS = {
  name = 'holders',
  encode = function(row)
    return struct.pack(
      '<Bsssddddd', HOLDERS, row.id, row.owner, row.label,
      row.rank, row.since, row.weight, row.fence, row.generation
    )
  end,
  decode = function(value, at)
    local id, owner, label, rank, since, weight, fence, generation, after =
      struct.unpack('<xsssddddd', value, at)
    return {
      id = id, rank = rank, owner = owner, label = label,
      since = since, weight = weight, fence = fence, generation = generation,
    }, after
  end,
}

local function save(cell, row)
  local rank = row.rank
  if cell.count == 1 or rank < cell.first_expiry then
    cell.first_expiry = rank
  end
  if cell.count == 1 or rank > cell.last_expiry then
    cell.last_expiry = rank
  end
  rows.put(cell, HOLDERS, row)
end

local function remove(cell, row)
  rows.remove(cell, HOLDERS, row.id)
  cell.count, cell.weight = cell.count - 1, cell.weight - row.weight
  cell.must_wake = true
end

local function find(cell, call)
  local row = cell.count > 0 and rows.find(cell, HOLDERS, call)
  return row and row.rank > now and row
end

local function forget(cell)
  cell.count, cell.weight, cell.first_expiry, cell.last_expiry, cell.generation = 0, 0, 0, 0, 0
end

-- Drops a page of expired leases, and shows each to `dropped` if it is given.
function holders.expire(cell, dropped)
  if cell.count <= 0 or cell.first_expiry > now then
    return
  end
  local page = rows.first(cell, HOLDERS, PAGE)
  for _, row in ipairs(page) do
    if row.rank > now then
      cell.first_expiry = row.rank
      return
    end
    remove(cell, row)
    if dropped then
      dropped(cell, row)
    end
  end
  if #page < PAGE then
    -- Rows can be evicted, and the totals must not outlive them.
    forget(cell)
  end
  state.dead_rows_remain = state.dead_rows_remain or cell.count > 0
end

function holders.needed_until(cell)
  return cell.count > 0 and cell.last_expiry or 0
end

function holders.taken_at(rule, call)
  local row = find(rule.cell, call)
  return row and row.since
end

-- The lease that expires first.
function holders.first(cell)
  return cell.count > 0 and rows.first(cell, HOLDERS, 1)[1]
end

function holders.is_revoked(cell, call)
  local row = find(cell, call)
  return row and row.generation < cell.generation
end

-- Each of these two gives the number of leases.
function holders.release_all(cell, force)
  local count = cell.count
  if force then
    cell.kind.reset(cell)
    cell.must_wake = true
  else
    cell.generation = cell.generation + 1
  end
  return count
end

function holders.release_one(cell, call, since, force)
  local row = find(cell, call)
  if not row or row.since ~= since then
    return 0
  elseif cell.exclusive or cell.count == 1 then
    return holders.release_all(cell, force)
  elseif force then
    cell.kind.finish({ cell = cell }, call)
  else
    row.generation = BEFORE_EVERY_GENERATION
    rows.put(cell, HOLDERS, row)
  end
  return 1
end

-- A fence of 0 is none.
function holders.add(cell, admit, ttl, weight, fence)
  cell.count, cell.weight = cell.count + 1, cell.weight + weight
  save(cell, {
    id = admit.call, rank = now + ttl, owner = admit.owner, label = admit.label,
    since = now, weight = weight, fence = fence, generation = cell.generation,
  })
end

-- Starts the call's lease afresh, and returns it.
function holders.renew(rule, call)
  local row = find(rule.cell, call)
  if row and rule.auto_extend then
    row.rank = now + rule.ttl
    save(rule.cell, row)
  end
  return row
end

-- Frees the call's lease, even one that has expired, and returns it.
function holders.release(rule, call)
  local cell = rule.cell
  local row = cell.count > 0 and rows.find(cell, HOLDERS, call)
  if row then
    remove(cell, row)
  end
  return row
end

function holders.clear(cell)
  rows.clear(cell, HOLDERS)
  forget(cell)
end

-- Passes a call that fits, unless it `is_barred`. Otherwise names the holder that expires first,
-- which is also when the front of the line should look again, in case that holder has died.
function holders.judge(cell, admit, needed, limit, reason, is_barred)
  local fits, is_first = needed <= limit, true
  if cell.waiting > 0 then
    fits, is_first = require('line').fit(cell, admit, needed, limit)
  end
  if fits and not is_barred then
    return nil
  end
  local first = holders.first(cell)
  return {
    reason = reason,
    holder = first and first.label,
    look_again_at = first and is_first and first.rank,
  }
end

function holders.describe(cell, view, is_shared)
  view.holder_count = cell.count
  for _, row in ipairs(rows.first(cell, HOLDERS, view.rows)) do
    table.insert(view.holders, struct.pack(
      '<sssddddBB', row.id, row.label, row.owner, row.since, row.rank, row.weight, row.fence,
      is_shared and 1 or 0, row.generation < cell.generation and 1 or 0
    ))
  end
end

return holders
