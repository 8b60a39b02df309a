-- The semaphore: leases whose weights add up to at most the caller's limit.

local cells = require('cell')
local holders = require('holders')

local semaphore = {
  is_semaphore = true,
  tidy = holders.expire,
  needed_until = holders.needed_until,
  reset = holders.clear,
  taken_at = holders.taken_at,
  is_revoked = holders.is_revoked,
  renew = holders.renew,
  finish = holders.release,
}

local function new(key, count, weight, first_expiry, last_expiry, generation, latest_limit, after)
  return {
    false,
    key = key, kind = semaphore, keep_until = 0, waiting = 0, must_wake = false,
    count = count, weight = weight, first_expiry = first_expiry, last_expiry = last_expiry,
    generation = generation, latest_limit = latest_limit,
  }, after
end

function semaphore.blank(key)
  return (new(key, 0, 0, 0, 0, 0, 0))
end

function semaphore.decode(key, value, at)
  return new(key, struct.unpack('<dddddd', value, at))
end

function semaphore.encode(cell)
  return struct.pack(
    '<dddddd', cell.count, cell.weight, cell.first_expiry, cell.last_expiry,
    cell.generation, cell.latest_limit
  )
end

function semaphore.wake(cell)
  require('line').wake_fitting(cell, cell.weight)
end

function semaphore.describe(cell, view)
  holders.describe(cell, view, false)
  view.in_use, view.limit = cell.weight, cell.latest_limit
end

function semaphore.read(step, at, key)
  local waits, ttl, auto_extend, limit, weight, after = struct.unpack('<BdBdd', step, at)
  return {
    kind = semaphore, key = key, cell = false, waits = waits > 0, patience = waits,
    ttl = ttl, auto_extend = auto_extend == 1, limit = limit, weight = weight,
  }, after
end

function semaphore.open(rule)
  rule.cell = cells.open(semaphore, rule.key)
end

function semaphore.oversize(rule)
  if rule.limit > 0 and rule.weight > rule.limit then
    return { reason = 'cost_over_limit', is_final = true }
  end
end

function semaphore.judge(rule, admit)
  local cell = rule.cell
  return holders.judge(cell, admit, cell.weight + rule.weight, rule.limit, 'semaphore_full')
end

function semaphore.take(rule, admit)
  if not holders.renew(rule, admit.call) then
    holders.release(rule, admit.call)
    holders.add(rule.cell, admit, rule.ttl, rule.weight, 0)
  end
  rule.cell.latest_limit = rule.limit
end

function semaphore.demand(rule)
  return rule.weight, rule.limit
end

return semaphore
