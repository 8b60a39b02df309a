-- A paused run: resumed by one caller at a time, until it ends or its time is up.

local cells = require('cell')
local claim = require('claim')

local now = require('state').now
local pause = { demand = claim.demand }

-- How long past its time a pause that ended is told apart from one that expired.
local REMEMBERED_FOR = 86400e6
local NOT_ENDED = -1

function pause.reset(cell)
  cell.resume_by, cell.ended_at = 0, NOT_ENDED
  return claim.clear(cell)
end

function pause.blank(key)
  return pause.reset({ key = key, kind = pause, keep_until = 0, waiting = 0, must_wake = false })
end

function pause.decode(key, value, at)
  local cell = pause.blank(key)
  cell.resume_by, cell.ended_at, at = struct.unpack('<dd', value, at)
  return claim.decode(cell, value, at)
end

function pause.encode(cell)
  return struct.pack('<dd', cell.resume_by, cell.ended_at) .. claim.encode(cell)
end

function pause.wake(cell)
  if claim.busy_until(cell) <= now then
    require('line').wake_all(cell)
  end
end

function pause.needed_until(cell)
  local last_event = cell.ended_at == NOT_ENDED and claim.busy_until(cell) or cell.ended_at
  return math.max(last_event, cell.resume_by) + REMEMBERED_FOR
end

function pause.describe(cell, view)
  view.paused_until = cell.resume_by
end

function pause.begin(key, max)
  local cell = cells.open(pause, key)
  cell.resume_by = now + max
  cells.close(cell)
end

function pause.read(step, at, key)
  local waits, ttl, auto_extend, after = struct.unpack('<BdB', step, at)
  return {
    kind = pause, key = key, cell = false, waits = waits > 0,
    ttl = ttl, auto_extend = auto_extend == 1, is_resume = true,
  }, after
end

function pause.open(rule)
  rule.cell = cells.open(pause, rule.key)
end

function pause.taken_at(rule, call)
  return claim.taken_at(rule.cell, call)
end

function pause.judge(rule, admit)
  local cell = rule.cell
  if cell.ended_at ~= NOT_ENDED then
    return { reason = 'already_resumed', is_final = true }
  end
  local objection = claim.judge(cell, admit, 'paused')
  if not objection and cell.resume_by <= now then
    return { reason = 'pause_expired', is_final = true }
  end
  return objection
end

function pause.take(rule, admit)
  claim.take(rule.cell, admit, rule.ttl)
end

function pause.renew(rule)
  rule.cell.expires = now + rule.ttl
end

function pause.finish(rule, call, ending)
  local cell = rule.cell
  -- Pausing again makes a new pause, and ends this one.
  claim.finish(cell, call, 'retry')
  if ending ~= 'retry' and not claim.is_run_by_another(cell, call) then
    cell.ended_at = cell.ended_at == NOT_ENDED and now or cell.ended_at
  end
  cell.must_wake = true
end

return pause
