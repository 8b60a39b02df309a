-- One run's hold on a bucket, a key, a ticket or a pause: a lease while it runs, else a pause.
--
-- It is five fields of the cell or row that has it. With no lease, `call` is '' and `expires` 0.

local now = require('state').now
local claim = {}

function claim.clear(of)
  of.call, of.label, of.since, of.expires, of.paused_until = '', '', 0, 0, 0
  return of
end

function claim.decode(of, value, at)
  of.call, of.label, of.since, of.expires, of.paused_until, at = struct.unpack('<ssddd', value, at)
  return of, at
end

function claim.encode(of)
  return struct.pack('<ssddd', of.call, of.label, of.since, of.expires, of.paused_until)
end

function claim.taken_at(of, call)
  return of.expires > now and of.call == call and of.since
end

-- The label of whoever is running.
function claim.runner(of)
  return of.expires > now and of.label
end

function claim.is_run_by_another(of, call)
  return of.expires > now and of.call ~= call
end

-- When it is free, unless it is renewed.
function claim.busy_until(of)
  return of.expires > of.paused_until and of.expires or of.paused_until
end

-- Refuses with `running` while a lease lives, and all but a resume while paused.
function claim.judge(of, admit, running)
  if of.expires > now then
    return { reason = running, holder = of.label, look_again_at = of.expires }
  elseif of.paused_until > now and not admit.is_resume then
    return { reason = 'paused', look_again_at = of.paused_until }
  end
end

-- As `judge`, for a cell's own claim, which its waiters get in their order.
function claim.judge_in_line(cell, admit, running)
  local objection = claim.judge(cell, admit, running)
  if cell.waiting > 0 then
    local fits, is_first = require('line').fit(cell, admit, 1, 1)
    if objection then
      objection.look_again_at = is_first and objection.look_again_at
    elseif not fits then
      return { reason = running }
    end
  end
  return objection
end

-- Wakes the next waiter if the cell's claim is free, or all of them to be skipped.
function claim.wake_line(cell, is_done)
  if is_done then
    require('line').wake_all(cell)
  elseif claim.busy_until(cell) <= now then
    require('line').wake_fitting(cell, 0)
  end
end

function claim.take(of, admit, ttl)
  of.since = claim.taken_at(of, admit.call) or now
  of.call, of.label, of.expires = admit.call, admit.label, now + ttl
end

-- Frees the call's lease, and says whether it had one.
function claim.finish(of, call, ending, max)
  if of.call ~= call then
    return false
  end
  of.call, of.label, of.since, of.expires = '', '', 0, 0
  if ending == 'pause' then
    of.paused_until = now + max
  elseif ending ~= 'retry' then
    of.paused_until = 0
  end
  return true
end

-- The running lease, packed as holders.lua packs one for a view.
function claim.holder(of)
  return of.expires > now
    and struct.pack('<sssddddBB', of.call, of.label, of.call, of.since, of.expires, 1, 0, 0, 0)
end

function claim.show(of, view)
  view.holders[1] = claim.holder(of) or nil
  view.holder_count = #view.holders
  view.paused_until = of.paused_until > now and of.paused_until
end

-- What a call waits for in the line of any rule that has a claim.
function claim.demand()
  return 1, 1
end

return claim
