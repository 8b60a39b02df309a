-- Latest wins: of a key's requests, only the newest starts, and one runs at a time.
--
-- A request is a row, named by its id and ranked by that negated. The cell's claim is that of the
-- request `starter`. rules/latest.rs explains its other fields.

local cells = require('cell')
local claim = require('claim')
local record = require('record')
local rows = require('rows')
local state = require('state')

local now = state.now
local latest = { demand = claim.demand, is_latest = true }

local TICKETS = 4
local NONE = -1

-- A request's ttl, debounce, max_delay and stop_older.
local TERMS = '<dddB'

local function read_terms(of, value, at)
  of.ticket_ttl, of.debounce, of.max_delay, of.stop_older, at = struct.unpack(TERMS, value, at)
  return of, at
end

local function pack_request(row)
  return struct.pack('<dd', row.ticket, row.number)
    .. struct.pack(TERMS, row.ticket_ttl, row.debounce, row.max_delay, row.stop_older)
end

local function name_row(row, ticket)
  row.ticket, row.id, row.rank = ticket, string.format('%d', ticket), -ticket
  return row
end

latest.ROWS = {
  name = 'tickets',
  encode = function(row)
    return struct.pack('<Bds', TICKETS, row.issued_at, row.origin) .. pack_request(row)
  end,
  decode = function(value, at)
    local issued_at, origin, ticket, number, terms_at = struct.unpack('<xdsdd', value, at)
    local row = name_row({ issued_at = issued_at, origin = origin, number = number }, ticket)
    return read_terms(row, value, terms_at)
  end,
}

local NUMBERS = {
  'first_id', 'last_id', 'last_number', 'served', 'failed', 'skipped', 'protected',
  'unserved_since', 'active_until', 'starter', 'starter_number', 'starter_stops', 'was_stopped',
}

local function forget(cell)
  for _, name in ipairs(NUMBERS) do
    cell[name] = 0
  end
  cell.unserved_since, cell.starter_origin = NONE, ''
  return claim.clear(cell)
end

function latest.blank(key)
  return forget({ key = key, kind = latest, keep_until = 0, waiting = 0, must_wake = false })
end

function latest.decode(key, value, at)
  local cell = latest.blank(key)
  for _, name in ipairs(NUMBERS) do
    cell[name], at = struct.unpack('<d', value, at)
  end
  cell.starter_origin, at = struct.unpack('s', value, at)
  return claim.decode(cell, value, at)
end

function latest.encode(cell)
  local packed = ''
  for _, name in ipairs(NUMBERS) do
    packed = packed .. struct.pack('<d', cell[name])
  end
  return packed .. cell.starter_origin .. '\0' .. claim.encode(cell)
end

local function find(cell, ticket)
  return rows.find(cell, TICKETS, string.format('%d', ticket))
end

-- The newest request, unless it or a newer one has run its course.
local function newest_of(cell)
  local first = rows.first(cell, TICKETS, 1)[1]
  return first and first.ticket > math.max(cell.served, cell.failed) and first
end

-- When `max_delay` runs out.
local function due_at(cell, request)
  local since = cell.unserved_since == NONE and now or cell.unserved_since
  return request.max_delay == NONE and FOREVER or since + request.max_delay
end

-- When its debounce is over. A check's request has not been issued.
local function ready_at(cell, request)
  return math.min((request.issued_at or now) + request.debounce, due_at(cell, request))
end

local function is_held_by(cell, ticket)
  return cell.starter == ticket and claim.busy_until(cell) > now
end

local function is_stopped_by(cell, newest)
  return newest and cell.starter ~= cell.protected and newest.ticket > cell.starter
    and (cell.starter_stops == 1 or newest.stop_older == 1)
end

-- A paused run that is to be stopped has nothing running, so it is in nobody's way.
local function is_free(cell, newest)
  return claim.busy_until(cell) <= now or (not claim.runner(cell) and is_stopped_by(cell, newest))
end

-- The verdict on a request that is neither the newest nor protected.
local function verdict_on_other(cell, ticket, newest)
  local newest_id = math.max(newest and newest.ticket or 0, cell.served, cell.failed)
  if ticket == cell.served then
    return 'ticket_done'
  elseif ticket == cell.failed then
    return 'ticket_failed'
  elseif ticket == cell.skipped or ticket < newest_id then
    return 'superseded'
  end
  return ticket >= cell.first_id and ticket <= cell.last_id and 'ticket_done' or 'ticket_expired'
end

local function keep_for(cell, request, idle_from)
  idle_from = math.max(idle_from, claim.busy_until(cell))
  cell.active_until = math.max(cell.active_until, idle_from + request.ticket_ttl)
end

-- Every change comes after this, so the newest is still the one that was when `max_delay` ran out.
function latest.tidy(cell)
  local newest = cell.protected == 0 and newest_of(cell)
  if newest and due_at(cell, newest) <= now then
    cell.protected = newest.ticket
  end
end

function latest.wake(cell)
  local newest = newest_of(cell)
  local has_room = is_free(cell, newest)
  require('line').wake_where(cell, function(waiter)
    local may_start = has_room and waiter.blocked
    if is_held_by(cell, waiter.rank) then
      return false
    elseif waiter.rank == cell.protected then
      return may_start
    elseif newest and waiter.rank == newest.ticket then
      return may_start and ready_at(cell, newest) <= now
    end
    return true
  end)
end

function latest.needed_until(cell)
  return cell.active_until
end

function latest.reset(cell)
  rows.clear(cell, TICKETS)
  forget(cell)
end

function latest.describe(cell, view)
  local newest = newest_of(cell)
  claim.show(cell, view)
  view.unserved_since = cell.unserved_since
  view.newest = newest and pack_request(newest) .. struct.pack('<d', ready_at(cell, newest))
end

-- Once no request can start, the rows that are left are of jobs that may never come.
local function drop_outdated(cell)
  if cell.protected == 0 and not newest_of(cell) then
    rows.clear(cell, TICKETS)
    if cell.served >= math.max(cell.failed, cell.skipped) then
      cell.unserved_since = NONE
    end
  end
end

-- `how` is served, failed, skipped or withdrawn, or nothing for a request that is cancelled.
local function end_request(cell, request, how)
  local ticket = request.ticket
  if find(cell, ticket) then
    rows.remove(cell, TICKETS, string.format('%d', ticket))
  end
  if how == 'withdrawn' then
    -- Its work is still wanted, so with no other to start the key stays unserved.
    local newest = newest_of(cell)
    how = (not newest or is_held_by(cell, newest.ticket)) and 'skipped' or nil
  end
  if cell.starter == ticket and not claim.runner(cell) then
    claim.clear(cell)
  end
  if cell.protected == ticket then
    cell.protected = 0
  end
  -- If a newer one has started since, `max_delay` goes on counting for that.
  if how == 'served' and ticket > cell.served and ticket >= cell.starter then
    cell.protected = 0
    cell.unserved_since = cell.unserved_since == NONE and NONE or now
  end
  if how then
    cell[how] = math.max(cell[how], ticket)
  end
  keep_for(cell, request, now)
  cell.must_wake = true
  drop_outdated(cell)
end

local function add(cell, row)
  name_row(row, state.next_fence())
  cell.first_id = cell.first_id == 0 and row.ticket or cell.first_id
  cell.last_id, cell.last_number = row.ticket, cell.last_number + 1
  cell.unserved_since = cell.unserved_since == NONE and now or cell.unserved_since
  row.number, row.issued_at = cell.last_number, now
  keep_for(cell, row, now + row.debounce)
  rows.put(cell, TICKETS, row)
  cell.must_wake = true
  return row.ticket, row.number
end

function latest.issue(step, at)
  local receipt, key, origin, terms_at = struct.unpack('<HHs', step, at)
  local id, number = record.once_while_repeated(state.keys[receipt], function()
    local cell = cells.open(latest, state.keys[key])
    local ticket, its_number = cell.starter, cell.starter_number
    if cell.starter_origin ~= origin then
      ticket, its_number = add(cell, (read_terms({ origin = origin }, step, terms_at)))
    end
    cells.close(cell)
    return ticket, its_number
  end)
  return struct.pack('<c1dd', 'I', id, number)
end

function latest.recall(step, at)
  local receipt, key, _, ttl = struct.unpack('<HHsd', step, at)
  local ticket = record.once(state.keys[receipt], function() end)
  local cell = cells.open(latest, state.keys[key])
  local is_found = not is_held_by(cell, ticket) and find(cell, ticket)
  if is_found then
    end_request(cell, { ticket = ticket, ticket_ttl = ttl }, 'withdrawn')
  end
  cells.close(cell)
  return is_found and 'Y' or 'N'
end

function latest.snooze(step, at)
  local key, ticket, delay, ttl = struct.unpack('<Hddd', step, at)
  local cell = cells.open(latest, state.keys[key])
  local is_found = find(cell, ticket)
  if is_found then
    keep_for(cell, { ticket_ttl = ttl }, now + delay)
  end
  cells.close(cell)
  return is_found and 'Y' or 'N'
end

function latest.cancel(step, at)
  local key, receipt, ticket, ttl, _, how = struct.unpack('<HHddss', step, at)
  local cell = cells.open(latest, state.keys[key])
  local runner = cell.starter == ticket and claim.runner(cell)
  local found = runner or record.once(state.keys[receipt], function()
    if find(cell, ticket) then
      local hows = { failed = 'failed', skip = 'served', withdraw = 'withdrawn' }
      end_request(cell, { ticket = ticket, ticket_ttl = ttl }, hows[how])
      return 1
    end
  end)
  cells.close(cell)
  return runner and struct.pack('c1s', 'R', runner) or found == 1 and 'Y' or 'N'
end

function latest.read(step, at, key)
  local waits, ttl, auto_extend, ticket, terms_at = struct.unpack('<BdBd', step, at)
  return read_terms({
    kind = latest, key = key, cell = false, waits = waits > 0,
    ttl = ttl, auto_extend = auto_extend == 1, ticket = ticket,
  }, step, terms_at)
end

function latest.open(rule)
  rule.cell = cells.open(latest, rule.key)
end

function latest.taken_at(rule, call)
  return rule.cell.starter == rule.ticket and claim.taken_at(rule.cell, call)
end

function latest.note_life(rule)
  if find(rule.cell, rule.ticket) then
    keep_for(rule.cell, rule, now)
  end
end

-- When the call's request may start, if ever. One that a check has not issued would be the newest.
local function start_of(rule, newest)
  if rule.ticket == 0 then
    return ready_at(rule.cell, rule)
  elseif rule.ticket == rule.cell.protected then
    return now
  end
  return newest and rule.ticket == newest.ticket and ready_at(rule.cell, newest)
end

function latest.judge(rule, admit)
  local cell = rule.cell
  local newest = newest_of(cell)
  local has_room = is_free(cell, newest)
  if not has_room and cell.starter == rule.ticket then
    return claim.judge(cell, admit, 'ticket_running')
  end
  local starts_at = start_of(rule, newest)
  if not starts_at then
    return { reason = verdict_on_other(cell, rule.ticket, newest), is_final = true }
  elseif not admit.check then
    latest.note_life(rule)
  end
  if not has_room then
    local runner = claim.runner(cell)
    local frees_at = runner and cell.expires or cell.paused_until
    -- The run's end wakes nobody who is still debouncing.
    local look_again_at = starts_at > now and math.min(starts_at, frees_at) or frees_at
    return { reason = 'latest_running', holder = runner, look_again_at = look_again_at }
  elseif starts_at > now then
    return { reason = 'debouncing', retry_at = starts_at, look_again_at = starts_at }
  end
end

function latest.stop_if_superseded(rule)
  if is_stopped_by(rule.cell, newest_of(rule.cell)) then
    rule.cell.was_stopped = 1
  end
  return rule.cell.was_stopped == 1
end

function latest.conclude(rule, _, reason, verdict)
  local cell, how = rule.cell, ({ done = 'served', failed = 'failed' })[verdict]
  if reason == 'superseded' then
    how = 'skipped'
  elseif is_held_by(cell, rule.ticket) then
    return
  end
  if how and find(cell, rule.ticket) then
    end_request(cell, rule, how)
  end
end

function latest.take(rule, admit)
  local cell = rule.cell
  local row = cell.starter ~= rule.ticket and find(cell, rule.ticket)
  if row then
    cell.starter, cell.starter_number = row.ticket, row.number
    cell.starter_origin, cell.starter_stops = row.origin, row.stop_older
    claim.clear(cell)
  end
  if cell.protected ~= 0 and cell.protected < rule.ticket then
    -- It stands in for the protected one, so a steady stream must not stop it either.
    cell.protected, cell.must_wake = rule.ticket, true
  end
  cell.was_stopped = 0
  claim.take(cell, admit, rule.ttl)
  keep_for(cell, rule, now)
end

function latest.renew(rule)
  rule.cell.expires = now + rule.ttl
  keep_for(rule.cell, rule, now)
end

function latest.finish(rule, call, ending, max)
  local cell = rule.cell
  if cell.starter == rule.ticket and claim.finish(cell, call, ending, max) then
    keep_for(cell, rule, now)
    cell.must_wake = true
  end
  if ending == 'success' or ending == 'failure' then
    end_request(cell, rule, ending == 'success' and 'served' or 'failed')
  end
end

return latest
