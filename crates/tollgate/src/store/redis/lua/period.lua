-- The period: at most one success for a key in each bucket.
--
-- A run claims the bucket with a lease, and its success leaves a marker.

local cells = require('cell')
local claim = require('claim')
local state = require('state')

local now = state.now

local period = {
  encode = claim.encode,
  needed_until = claim.busy_until,
  reset = claim.clear,
  describe = claim.show,
  demand = claim.demand,
}

local function is_done(cell)
  return state.values[cell.marker] and require('record').marked_until(cell.marker) > now
end

function period.blank(key)
  return {
    key = key, kind = period, keep_until = 0, waiting = 0, must_wake = false,
    marker = false, call = '', label = '', since = 0, expires = 0, paused_until = 0,
  }
end

function period.decode(key, value, at)
  return claim.decode(period.blank(key), value, at)
end

function period.from_sole_lease(key, expires, call, _, label, since)
  local cell = period.blank(key)
  cell.call, cell.label, cell.since, cell.expires = call, label, since, expires
  return cell
end

function period.is_sole_lease(cell)
  return cell.paused_until == 0
end

function period.sole_lease(cell)
  return cell.call, cell.call, cell.label, cell.since, 0
end

function period.wake(cell)
  claim.wake_line(cell, is_done(cell))
end

function period.read(step, at, key, marker)
  local waits, ttl, auto_extend, pinned, starts, ends, retain, after =
    struct.unpack('<BdBBddd', step, at)
  return {
    kind = period, key = key, cell = false, waits = waits > 0,
    ttl = ttl, auto_extend = auto_extend == 1, marker = marker,
    is_stale = pinned == 0 and (now < starts or now >= ends),
    marked_until = (now > ends and now or ends) + retain,
  }, after
end

function period.open(rule)
  rule.cell = cells.open(period, rule.key)
  rule.cell.marker = rule.marker
end

function period.taken_at(rule, call)
  return claim.taken_at(rule.cell, call)
end

function period.judge(rule, admit)
  if admit.is_resume then
    -- The bucket has been this run's all along, so neither marker nor line applies.
    return claim.judge(rule.cell, admit, 'period_running')
  elseif is_done(rule.cell) then
    return { reason = 'period_done', is_final = true }
  end
  return claim.judge_in_line(rule.cell, admit, 'period_running')
end

function period.take(rule, admit)
  claim.take(rule.cell, admit, rule.ttl)
end

function period.renew(rule)
  rule.cell.expires = now + rule.ttl
end

function period.finish(rule, call, ending, max)
  local cell = rule.cell
  if claim.finish(cell, call, ending, max) then
    cell.must_wake = true
  end
  if ending == 'success' then
    require('record').mark(rule.marker, rule.marked_until)
    cell.must_wake = true
  end
end

return period
