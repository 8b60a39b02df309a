-- The lock: one owner alone, or any number of shared owners.
--
-- An owner's hold has a fence and counts its leases. The `exclusive` hold is part of the cell, and
-- shared holds are rows.

local cells = require('cell')
local holders = require('holders')
local rows = require('rows')
local state = require('state')

local HOLDERS, OWNERS = 1, 2
local EVERYTHING = 1e15

local lock = {
  is_lock = true,
  needed_until = holders.needed_until,
  taken_at = holders.taken_at,
  is_revoked = holders.is_revoked,
  renew = holders.renew,
}

lock.ROWS = {
  name = 'owners',
  encode = function(hold)
    return struct.pack('<Bsddd', OWNERS, hold.id, hold.fence, hold.leases, hold.generation)
  end,
  decode = function(value, at)
    local id, fence, leases, generation, after = struct.unpack('<xsddd', value, at)
    return { id = id, rank = 0, fence = fence, leases = leases, generation = generation }, after
  end,
}

local function new(key, count, first_expiry, last_expiry, generation)
  return {
    false, false,
    key = key, kind = lock, keep_until = 0, waiting = 0, must_wake = false,
    count = count, weight = count, first_expiry = first_expiry, last_expiry = last_expiry,
    generation = generation, exclusive = false,
  }
end

function lock.blank(key)
  return new(key, 0, 0, 0, 0)
end

function lock.decode(key, value, at)
  local count, first_expiry, last_expiry, generation, is_exclusive, after =
    struct.unpack('<ddddB', value, at)
  local cell = new(key, count, first_expiry, last_expiry, generation)
  if is_exclusive == 1 then
    cell.exclusive, after = lock.ROWS.decode(value, after)
  end
  return cell, after
end

function lock.encode(cell)
  return struct.pack(
    '<ddddBc0', cell.count, cell.first_expiry, cell.last_expiry, cell.generation,
    cell.exclusive and 1 or 0, cell.exclusive and lock.ROWS.encode(cell.exclusive) or ''
  )
end

function lock.from_sole_lease(key, expires, call, owner, label, since, fence)
  local cell = new(key, 1, expires, expires, 0)
  cell.exclusive = { id = owner, rank = 0, fence = fence, leases = 1, generation = 0 }
  cell[HOLDERS] = { {
    id = call, rank = expires, owner = owner, label = label,
    since = since, weight = 1, fence = fence, generation = 0,
  } }
  return cell
end

function lock.is_sole_lease(cell)
  return cell.count == 1 and cell.exclusive and cell.generation == 0
    and cell.first_expiry == cell.last_expiry and cell[HOLDERS] and cell[HOLDERS][1]
    and not (cell[OWNERS] and cell[OWNERS].is_spilled)
end

function lock.sole_lease(cell)
  local lease = cell[HOLDERS][1]
  return lease.id, lease.owner, lease.label, lease.since, lease.fence
end

local function hold_of(cell, owner)
  if cell.exclusive then
    return cell.exclusive.id == owner and cell.exclusive
  end
  return cell.count > 0 and rows.find(cell, OWNERS, owner)
end

-- Takes a lease that has ended out of its owner's hold.
local function drop_lease(cell, lease)
  local hold = cell.exclusive or rows.find(cell, OWNERS, lease.owner)
  if not hold then
    return
  end
  hold.leases = hold.leases - 1
  if cell.exclusive then
    cell.exclusive = hold.leases > 0 and hold
  elseif hold.leases > 0 then
    rows.put(cell, OWNERS, hold)
  else
    rows.remove(cell, OWNERS, hold.id)
  end
end

function lock.tidy(cell)
  holders.expire(cell, drop_lease)
  if cell.count <= 0 then
    cell.exclusive = false
  end
end

function lock.wake(cell)
  if not cell.exclusive then
    require('line').wake_fitting(cell, cell.count)
  end
end

function lock.reset(cell)
  holders.clear(cell)
  rows.clear(cell, OWNERS)
  cell.exclusive = false
end

function lock.describe(cell, view)
  holders.describe(cell, view, not cell.exclusive)
end

function lock.read(step, at, key)
  local waits, ttl, auto_extend, shared, after = struct.unpack('<BdBB', step, at)
  return {
    kind = lock, key = key, cell = false, waits = waits > 0,
    ttl = ttl, auto_extend = auto_extend == 1, shared = shared == 1,
  }, after
end

function lock.open(rule)
  rule.cell = cells.open(lock, rule.key)
end

function lock.is_upgrade(rule, admit)
  -- While dead rows remain, the shared hold may be one that has expired.
  return not (rule.shared or state.dead_rows_remain or rule.cell.exclusive)
    and hold_of(rule.cell, admit.owner)
end

local function in_use(cell)
  return cell.exclusive and EVERYTHING or cell.count
end

local function weight_of(rule)
  return rule.shared and 1 or EVERYTHING
end

function lock.make_way(rule, admit)
  local cell = rule.cell
  if cell.waiting > 0 then
    require('line').wake_passed(cell, admit, in_use(cell), weight_of(rule), EVERYTHING)
  end
end

function lock.judge(rule, admit)
  local cell = rule.cell
  local hold = hold_of(cell, admit.owner)
  if hold and hold.generation == cell.generation and not state.dead_rows_remain then
    return nil
  end
  local needed = in_use(cell) + weight_of(rule)
  -- A revoked hold must end, so its owner cannot prolong it by entering again.
  return holders.judge(cell, admit, needed, EVERYTHING, 'lock_held', hold)
end

function lock.finish(rule, call)
  local lease = holders.release(rule, call)
  if lease then
    drop_lease(rule.cell, lease)
  end
end

-- Gives the fence.
function lock.take(rule, admit)
  local cell = rule.cell
  if cell.count > 0 then
    local lease = holders.renew(rule, admit.call)
    if lease then
      return lease.fence
    end
    lock.finish(rule, admit.call)
  end
  lock.make_way(rule, admit)
  local hold = hold_of(cell, admit.owner) or {
    id = admit.owner, rank = 0,
    fence = state.next_fence(), leases = 0, generation = cell.generation,
  }
  hold.leases = hold.leases + 1
  holders.add(cell, admit, rule.ttl, 1, hold.fence)
  if rule.shared and not cell.exclusive then
    rows.put(cell, OWNERS, hold)
  else
    cell.exclusive = hold
  end
  return hold.fence
end

function lock.is_re_entered(rule, admit)
  local hold = hold_of(rule.cell, admit.owner)
  return hold and hold.generation == rule.cell.generation
end

function lock.demand(rule, admit)
  if not lock.is_re_entered(rule, admit) then
    return weight_of(rule), EVERYTHING
  end
end

return lock
