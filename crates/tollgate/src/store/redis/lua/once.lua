-- Once: after a success, a key is skipped for as long as that is retained.
--
-- A cell has a claim with its run's `fingerprint`, and a success unless `done_until` is 0. A result
-- stays as the gate packed it.

local cells = require('cell')
local claim = require('claim')

local now = require('state').now
local once = { demand = claim.demand }

local function forget_success(cell)
  cell.done_until, cell.done_fingerprint, cell.result = 0, '', ''
end

function once.reset(cell)
  cell.fingerprint = ''
  forget_success(cell)
  return claim.clear(cell)
end

function once.blank(key)
  return once.reset({ key = key, kind = once, keep_until = 0, waiting = 0, must_wake = false })
end

function once.decode(key, value, at)
  local cell = once.blank(key)
  cell.fingerprint, cell.done_until, cell.done_fingerprint, cell.result, at =
    struct.unpack('<sdsI4c0', value, at)
  return claim.decode(cell, value, at)
end

function once.encode(cell)
  local success = struct.pack('<dsI4', cell.done_until, cell.done_fingerprint, #cell.result)
  return cell.fingerprint .. '\0' .. success .. cell.result .. claim.encode(cell)
end

function once.tidy(cell)
  if cell.done_until <= now then
    forget_success(cell)
  end
end

function once.wake(cell)
  claim.wake_line(cell, cell.done_until > 0)
end

function once.needed_until(cell)
  return math.max(cell.done_until, claim.busy_until(cell))
end

function once.describe(cell, view)
  claim.show(cell, view)
  view.done_until = cell.done_until > 0 and cell.done_until
end

function once.read(step, at, key)
  local waits, ttl, auto_extend, retain, fingerprint, result, after =
    struct.unpack('<BdBdsI4c0', step, at)
  return {
    kind = once, key = key, cell = false, waits = waits > 0,
    ttl = ttl, auto_extend = auto_extend == 1,
    retain = retain, fingerprint = fingerprint, result = result,
  }, after
end

function once.open(rule)
  rule.cell = cells.open(once, rule.key)
end

function once.taken_at(rule, call)
  return claim.taken_at(rule.cell, call)
end

-- A call or a run that has no fingerprint matches any.
local function mismatch(own, other)
  if own ~= '' and other ~= '' and own ~= other then
    return { reason = 'fingerprint_mismatch', is_final = true }
  end
end

function once.judge(rule, admit)
  local cell = rule.cell
  if admit.is_resume then
    -- The key has been this run's all along, so neither success nor line applies.
    return claim.judge(cell, admit, 'once_running')
  elseif cell.done_until > 0 then
    return mismatch(rule.fingerprint, cell.done_fingerprint)
      or { reason = 'once_done', is_final = true, result = cell.result }
  end
  return claim.busy_until(cell) > now and mismatch(rule.fingerprint, cell.fingerprint)
    or claim.judge_in_line(cell, admit, 'once_running')
end

function once.take(rule, admit)
  claim.take(rule.cell, admit, rule.ttl)
  rule.cell.fingerprint = rule.fingerprint
end

function once.renew(rule)
  rule.cell.expires = now + rule.ttl
end

function once.finish(rule, call, ending, max)
  local cell = rule.cell
  local had_lease = claim.finish(cell, call, ending, max)
  cell.must_wake = cell.must_wake or had_lease or ending == 'success'
  if ending ~= 'success' then
    return
  elseif cell.done_until == 0 then
    cell.done_until, cell.done_fingerprint, cell.result =
      now + rule.retain, rule.fingerprint, rule.result
  elseif had_lease then
    -- A second run's success prolongs the first. A resend has no lease left, and does not.
    cell.done_until = math.max(cell.done_until, now + rule.retain)
  end
end

return once
