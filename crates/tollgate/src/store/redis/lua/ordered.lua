-- The ordered lock: a ticket runs only when all before it have ended.
--
-- A ticket is a row, named and ranked by its id, from its issue to its end, and then a record of
-- how it ended. One with neither was passed over or forgotten.

local cells = require('cell')
local claim = require('claim')
local record = require('record')
local rows = require('rows')
local state = require('state')

local now = state.now
local ordered = { demand = claim.demand }

local TICKETS = 4
local PAGE = 32
local KEPT_FAILURES = 16
local LENIENT, STRICT, HALT = 0, 1, 2
local NOT_ASKED = -1

-- A ticket's id, number and terms. A cell's `failures` are these, packed and sorted by id.
local TICKET = '<ddddB'
local TICKET_BYTES = 33

local function pack_ticket(row)
  return struct.pack(TICKET, row.rank, row.number, row.timeout, row.ttl, row.mode)
end

local function id_of(packed_ticket)
  return (struct.unpack('<d', packed_ticket))
end

ordered.ROWS = {
  name = 'tickets',
  encode = function(row)
    local life = struct.pack('<ddB', row.issued_at, row.alive_at, row.failed)
    return string.char(TICKETS) .. pack_ticket(row) .. life .. claim.encode(row)
  end,
  decode = function(value, at)
    local row = {}
    row.rank, row.number, row.timeout, row.ttl, row.mode, at = struct.unpack(TICKET, value, at + 1)
    row.issued_at, row.alive_at, row.failed, at = struct.unpack('<ddB', value, at)
    row.id = string.format('%d', row.rank)
    return claim.decode(row, value, at)
  end,
}

local function drain(cell)
  cell.last_number, cell.queued, cell.halting = 0, 0, 0
  cell.failures, cell.asked_at, cell.active_until = {}, NOT_ASKED, 0
  return cell
end

function ordered.blank(key)
  return drain({ key = key, kind = ordered, keep_until = 0, waiting = 0, must_wake = false })
end

function ordered.decode(key, value, at)
  local cell = ordered.blank(key)
  local failures
  cell.last_number, cell.queued, cell.halting, cell.asked_at, cell.active_until, failures, at =
    struct.unpack('<dddddB', value, at)
  for index = 1, failures do
    cell.failures[index], at = struct.unpack('c' .. TICKET_BYTES, value, at)
  end
  return cell, at
end

function ordered.encode(cell)
  return struct.pack(
    '<dddddBc0', cell.last_number, cell.queued, cell.halting, cell.asked_at, cell.active_until,
    #cell.failures, table.concat(cell.failures)
  )
end

function ordered.wake(cell)
  local first, last_to_wake = rows.first(cell, TICKETS, 1)[1], FOREVER
  if first then
    last_to_wake = claim.busy_until(first) > now and first.rank - 1 or first.rank
  end
  require('line').wake_while(cell, function(waiter)
    return waiter.rank <= last_to_wake
  end)
end

function ordered.needed_until(cell)
  return cell.halting > 0 and FOREVER or cell.active_until
end

function ordered.reset(cell)
  rows.clear(cell, TICKETS)
  drain(cell)
end

function ordered.describe(cell, view)
  view.ticket_count, view.failures = cell.queued, cell.failures
  for _, row in ipairs(rows.first(cell, TICKETS, view.rows)) do
    local holder = claim.holder(row)
    table.insert(view.tickets, struct.pack(
      '<c0ddBBc0d', pack_ticket(row), row.issued_at, row.alive_at, row.failed,
      holder and 1 or 0, holder or '', row.paused_until > now and row.paused_until or -1
    ))
  end
end

local function find(cell, id)
  return cell.queued > 0 and rows.find(cell, TICKETS, string.format('%d', id))
end

-- Saves a ticket with a sign of life, and keeps the line for as long as it needs.
local function save_alive(cell, row)
  row.alive_at = math.max(row.alive_at, now)
  local idle_from = math.max(row.alive_at, row.paused_until)
  cell.active_until = math.max(cell.active_until, idle_from + row.ttl, claim.busy_until(row))
  rows.put(cell, TICKETS, row)
end

local function remove(cell, row)
  rows.remove(cell, TICKETS, row.id)
  cell.queued = cell.queued - 1
  cell.halting = cell.halting - (row.mode == HALT and 1 or 0)
  cell.active_until = math.max(cell.active_until, now + row.ttl)
  if cell.queued <= 0 then
    drain(cell)
  end
  cell.must_wake = true
end

local function record_ending(key, ttl, how, by)
  record.put(key, struct.pack('ss', how, by), now + ttl)
end

-- Gives how a ticket ended, and the request that ended it.
local function ending_of(key)
  local value, at = record.get(key)
  if value then
    return struct.unpack('ss', value, at)
  end
end

local function end_ticket(cell, row, ending_key, how, by)
  if how == 'failed' and row.mode == HALT then
    row.failed = 1
    save_alive(cell, row)
    cell.must_wake = true
    return
  elseif how == 'failed' then
    local failures, place = cell.failures, 1
    while failures[place] and id_of(failures[place]) < row.rank do
      place = place + 1
    end
    table.insert(failures, place, pack_ticket(row))
    failures[KEPT_FAILURES + 1] = nil
  end
  remove(cell, row)
  record_ending(ending_key, row.ttl, how, by)
end

-- From when a ticket counts as dead, and how long others must then go on asking. Nothing for one
-- that is never passed over.
local function silence_of(row)
  if row.mode ~= HALT then
    return math.max(row.alive_at + row.timeout, claim.busy_until(row)), math.floor(row.timeout / 10)
  end
end

local function is_dead(cell, row)
  local silent_from, grace = silence_of(row)
  return silent_from and silent_from <= cell.asked_at and cell.asked_at + grace <= now
end

-- Refuses for the sake of `first`, and starts its grace if it has gone silent.
local function blocked_by(cell, first, is_check)
  local silent_from, grace = silence_of(first)
  local look_again_at = silent_from
  if silent_from and silent_from <= now then
    local asked_at = cell.asked_at >= silent_from and cell.asked_at or now
    if not is_check then
      cell.asked_at = asked_at
    end
    look_again_at = asked_at + grace
  end
  return { reason = 'not_your_turn', holder = claim.runner(first), look_again_at = look_again_at }
end

-- Passes over the dead tickets before `id`, and refuses if a live one is left.
local function reach(cell, id, is_check)
  local page = rows.first(cell, TICKETS, 1)
  if page[1] and is_dead(cell, page[1]) then
    page = rows.first(cell, TICKETS, PAGE)
  end
  for _, row in ipairs(page) do
    if row.rank >= id then
      return nil
    elseif not is_dead(cell, row) then
      return blocked_by(cell, row, is_check)
    elseif not is_check then
      remove(cell, row)
    end
  end
  state.dead_rows_remain = state.dead_rows_remain or (not is_check and #page > 0)
  return { reason = 'not_your_turn' }
end

function ordered.issue(step, at)
  local receipt, key, timeout, ttl, mode = struct.unpack('<HHddB', step, at)
  local id, number = record.once(state.keys[receipt], function()
    local cell, new_id = cells.open(ordered, state.keys[key]), state.next_fence()
    cell.last_number, cell.queued = cell.last_number + 1, cell.queued + 1
    cell.halting = cell.halting + (mode == HALT and 1 or 0)
    save_alive(cell, claim.clear({
      id = string.format('%d', new_id), rank = new_id, number = cell.last_number,
      timeout = timeout, ttl = ttl, mode = mode, issued_at = now, alive_at = now, failed = 0,
    }))
    cells.close(cell)
    return new_id, cell.last_number
  end)
  return struct.pack('<c1dd', 'I', id, number)
end

function ordered.snooze(step, at)
  local key, id, delay = struct.unpack('<Hdd', step, at)
  local cell = cells.open(ordered, state.keys[key])
  local row = find(cell, id)
  if not row then
    return 'N'
  end
  row.alive_at = math.max(row.alive_at, now + delay)
  save_alive(cell, row)
  cells.close(cell)
  return 'Y'
end

function ordered.cancel(step, at)
  local key, ending, id, ttl, request, how = struct.unpack('<HHddss', step, at)
  local cell = cells.open(ordered, state.keys[key])
  local row, is_found = find(cell, id), true
  if row and claim.runner(row) then
    return struct.pack('c1s', 'R', claim.runner(row))
  elseif row then
    local ended = how == 'failed' and how or 'done'
    end_ticket(cell, claim.clear(row), state.keys[ending], ended, request)
  else
    for index, failure in ipairs(cell.failures) do
      if how == 'skip' and id_of(failure) == id then
        table.remove(cell.failures, index)
        cell.must_wake = true
        record_ending(state.keys[ending], ttl, 'failed', request)
        break
      end
    end
    local _, by = ending_of(state.keys[ending])
    is_found = by == request
  end
  cells.close(cell)
  return is_found and 'Y' or 'N'
end

function ordered.read(step, at, key, ending_key)
  local waits, ttl, auto_extend, id, ticket_ttl, after = struct.unpack('<BdBdd', step, at)
  return {
    kind = ordered, key = key, cell = false, row = false, waits = waits > 0,
    ttl = ttl, auto_extend = auto_extend == 1,
    ending_key = ending_key, ticket = id, ticket_ttl = ticket_ttl,
  }, after
end

function ordered.open(rule)
  rule.cell = cells.open(ordered, rule.key)
  rule.row = find(rule.cell, rule.ticket)
end

function ordered.taken_at(rule, call)
  return rule.row and claim.taken_at(rule.row, call)
end

local function after_the_end(rule, call)
  local how, by = ending_of(rule.ending_key)
  if not how then
    return 'ticket_expired'
  elseif how == 'chain_failed' and by == call then
    return 'ordered_lock_chain_failed'
  end
  return how == 'failed' and 'ticket_failed' or 'ticket_done'
end

function ordered.note_life(rule)
  if rule.row then
    save_alive(rule.cell, rule.row)
  end
end

function ordered.judge(rule, admit)
  local cell, row = rule.cell, rule.row
  if not row then
    return { reason = after_the_end(rule, admit.call), is_final = true }
  elseif not admit.check then
    save_alive(cell, row)
  end
  local objection = reach(cell, row.rank, admit.check)
  if objection then
    return objection
  elseif not admit.check then
    -- The line moves, so tickets that were silent behind this one get a grace of their own.
    cell.asked_at = NOT_ASKED
  end
  objection = claim.judge(row, admit, 'ticket_running')

  local follows_failure = cell.failures[1] and id_of(cell.failures[1]) <= row.rank
  if objection or admit.is_resume or not follows_failure or row.mode == LENIENT then
    return objection
  elseif row.mode == STRICT then
    return { reason = 'ordered_lock_chain_failed', is_final = true }
  end
  return { reason = 'not_your_turn' }
end

-- Learns that the call was skipped or rejected, by this rule or another.
function ordered.conclude(rule, call, reason, verdict)
  local how = reason == 'ordered_lock_chain_failed' and 'chain_failed' or verdict
  if how and rule.row and claim.busy_until(rule.row) <= now then
    end_ticket(rule.cell, rule.row, rule.ending_key, how, call)
  end
end

function ordered.take(rule, admit)
  claim.take(rule.row, admit, rule.ttl)
  save_alive(rule.cell, rule.row)
end

function ordered.renew(rule)
  rule.row.expires = now + rule.ttl
  save_alive(rule.cell, rule.row)
end

function ordered.finish(rule, call, ending, max)
  local cell, row = rule.cell, rule.row
  if not row then
    -- It was passed over while it ran, but now there is a record that its work was done.
    if ending == 'success' and not ending_of(rule.ending_key) then
      record_ending(rule.ending_key, rule.ticket_ttl, 'done', call)
    end
    return
  end
  local had_lease = claim.finish(row, call, ending, max)
  if ending == 'success' and not claim.is_run_by_another(row, call) then
    end_ticket(cell, row, rule.ending_key, 'done', call)
  elseif ending == 'failure' then
    end_ticket(cell, row, rule.ending_key, 'failed', call)
  elseif had_lease then
    save_alive(cell, row)
    cell.must_wake = true
  end
end

return ordered
