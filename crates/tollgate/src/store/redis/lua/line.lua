-- A key's line of waiters, ranked by when their call first waited, less its head start.
--
-- A cell counts them in `waiting`. Once anyone has stood, it has `last_arrival`, `line_until`,
-- `line_weight` and `lowest_limit` too.

local declared = require('declared')
local rows = require('rows')
local state = require('state')

local now = state.now
local line = {}

local WAITERS = 3
local PAGE = 32
local WATCH_INTERVAL = 1e6
local PRESENCE_LIFE = 3.5e6
local LINE_LIFE = 15e6
local COUNTED_PLACES = 500
local HEAVY = 1e9

-- A waiter's alarm until its next attempt shows that it is there.
local QUESTIONED = -1

-- A call that waits under a limit of 0 has this limit, and is ranked behind all arrivals.
local BYSTANDER = 1e15 + 1
line.BYSTANDER, line.BEHIND_ALL_ARRIVALS = BYSTANDER, 4e15

line.ROWS = {
  name = 'waiters',
  encode = function(row)
    return struct.pack(
      '<BsdssdddBd', WAITERS, row.id, row.rank,
      row.gate, row.label, row.since, row.weight, row.limit, row.blocked and 1 or 0, row.alarm
    )
  end,
  decode = function(value, at)
    local id, rank, gate, label, since, weight, limit, blocked, alarm, after =
      struct.unpack('<xsdssdddBd', value, at)
    return {
      id = id, rank = rank, gate = gate, label = label, since = since,
      weight = weight, limit = limit, blocked = blocked == 1, alarm = alarm,
    }, after
  end,
}

local function presence_of(gate)
  return require('record').get(ARGV[1] .. 'presence:' .. gate)
end

-- A gate whose presence was not declared passes for alive, in a step that is never written.
local function has_gone(cell, gate)
  local prefix = ARGV[1] .. 'presence:'
  if declared.has(prefix .. gate) then
    -- One from before the clock stepped back proves nothing. A live gate soon writes another.
    local _, _, keep_until = presence_of(gate)
    return not keep_until or keep_until > now + PRESENCE_LIFE + WATCH_INTERVAL
  elseif declared.ask_for(cell.key, prefix .. gate) then
    for _, row in ipairs(rows.first(cell, WAITERS, PAGE)) do
      declared.ask_for(cell.key, prefix .. row.gate)
    end
  end
  return false
end

local function count_out(cell, row)
  cell.waiting = cell.waiting - 1
  cell.line_weight = cell.line_weight - math.min(row.weight, HEAVY)
end

local function remove(cell, row)
  rows.remove(cell, WAITERS, row.id)
  count_out(cell, row)
  cell.must_wake = true
end

function line.next_arrival(cell)
  return cell.waiting > 0 and math.max(now, cell.last_arrival + 1) or now
end

-- A call's rank in this line, or false if it is behind everyone.
function line.rank_of(cell, admit)
  local arrival = admit.arrival or (admit.head_start > 0 and line.next_arrival(cell))
  return arrival and arrival - admit.head_start
end

function line.is_behind(call, rank, row)
  -- Meeting its own row ends a search even if the reply that gave the arrival was lost.
  return row.id ~= call
    and row.limit ~= BYSTANDER
    and (not rank or rows.precedes(row.rank, row.id, rank, call))
end

function line.find(cell, call)
  return cell.waiting > 0 and rows.find(cell, WAITERS, call)
end

function line.drop(cell)
  rows.clear(cell, WAITERS)
  cell.waiting = 0
end

function line.drop_if_stalled(cell)
  -- It is further off only if the clock has stepped back.
  cell.line_until = math.min(cell.line_until, now + LINE_LIFE)
  if cell.line_until <= now then
    line.drop(cell)
  end
end

local function wake(row)
  state.wakes = state.wakes or {}
  state.wakes[#state.wakes + 1] = row
end

-- The first waiter must not keep alive one that it has passed, and that its gate has forgotten.
local function may_prolong(cell, call)
  local page = rows.first(cell, WAITERS, PAGE)
  local is_allowed, passed = page[1] and page[1].id == call, {}
  for _, row in ipairs(page) do
    local came_earlier = row.since < page[1].since and row.limit ~= BYSTANDER
    if came_earlier and (row.gate == state.gate or not has_gone(cell, row.gate)) then
      passed[#passed + 1] = row
      if row.alarm == QUESTIONED then
        wake(row)
        is_allowed = false
      end
    end
  end
  if not is_allowed then
    return false
  end
  for _, row in ipairs(passed) do
    row.alarm = QUESTIONED
    rows.put(cell, WAITERS, row)
    wake(row)
  end
  return true
end

-- Prolongs the line if `call`, which stands in it, is first and that buys a useful stretch.
function line.hear_from(cell, call)
  if cell.line_until < now + LINE_LIFE / 2 and (cell.waiting == 1 or may_prolong(cell, call)) then
    cell.line_until = now + LINE_LIFE
  end
end

-- The gate's heartbeat. It writes only when that buys a useful stretch of time.
function line.keep_present()
  local wanted = now + PRESENCE_LIFE
  local _, _, keep_until = presence_of(state.gate)
  if not keep_until or math.abs(wanted - keep_until) >= WATCH_INTERVAL / 2 then
    require('record').put(ARGV[1] .. 'presence:' .. state.gate, '', wanted)
  end
end

function line.stand(cell, row, head_start)
  if cell.waiting <= 0 then
    cell.line_weight, cell.lowest_limit = 0, row.limit
  end
  local earlier = line.find(cell, row.id)
  if earlier then
    row.since = earlier.since
    count_out(cell, earlier)
    -- It has lost a head start, so others may now be ahead of it.
    cell.must_wake = cell.must_wake or earlier.rank < row.rank
  end
  cell.waiting = cell.waiting + 1
  cell.line_weight = cell.line_weight + math.min(row.weight, HEAVY)
  cell.lowest_limit = math.min(cell.lowest_limit, row.limit)
  local arrival = row.limit == BYSTANDER and 0 or row.rank + head_start
  cell.last_arrival = math.max(cell.last_arrival or 0, arrival)
  cell.line_until = cell.line_until or 0
  rows.put(cell, WAITERS, row)
  line.hear_from(cell, row.id)
  line.keep_present()
end

function line.leave(cell, call)
  local row = line.find(cell, call)
  if row then
    line.hear_from(cell, call)
    remove(cell, row)
  end
end

-- Shows `visit` the live waiters from the front for as long as it returns true, dropping the dead
-- on the way. Returns false if the page ended before the line or the visitor did.
function line.walk(cell, visit)
  local visited = 0
  -- Most walks end at the first or second waiter, so read those before a whole page.
  for limit = 2, PAGE, PAGE - 2 do
    if cell.waiting <= 0 then
      return true
    end
    local page = rows.first(cell, WAITERS, limit)
    for index = visited + 1, #page do
      local row = page[index]
      if row.gate ~= state.gate and has_gone(cell, row.gate) then
        remove(cell, row)
      elseif not visit(row) then
        return true
      else
        visited = visited + 1
      end
    end
    if #page < limit then
      -- Rows can be evicted, and the count must not outlive them.
      cell.waiting = visited
    end
    if cell.waiting <= visited then
      return true
    end
  end
  state.dead_rows_remain = state.dead_rows_remain or visited < PAGE
  return false
end

-- Says whether `needed` is within `limit` after the waiters ahead, and whether there are none.
function line.fit(cell, admit, own_need, own_limit)
  local needed, limit, is_first = own_need, own_limit, true
  local rank = line.rank_of(cell, admit)
  local is_complete = line.walk(cell, function(row)
    if not line.is_behind(admit.call, rank, row) then
      -- The call's own row in each cell, for as long as this step lasts.
      admit[cell] = row.id == admit.call and row
      return false
    end
    is_first = false
    needed, limit = needed + row.weight, math.min(limit, row.limit)
    return needed <= limit
  end)
  if is_complete then
    return needed <= limit, is_first
  end
  -- More than a page is ahead, so there must be room after the whole line.
  local weight = cell.line_weight
  return weight < HEAVY and own_need + weight <= math.min(own_limit, cell.lowest_limit), is_first
end

-- Wakes blocked waiters from the front for as long as `can_go` says so.
function line.wake_while(cell, can_go)
  line.walk(cell, function(row)
    local goes = row.limit ~= BYSTANDER and can_go(row)
    if goes and row.blocked then
      wake(row)
    end
    return goes
  end)
end

-- Wakes those in the first page who would now fit beside `needed`.
function line.wake_fitting(cell, needed)
  local limit = math.huge
  line.wake_while(cell, function(row)
    needed, limit = needed + row.weight, math.min(limit, row.limit)
    return needed <= limit
  end)
end

function line.wake_all(cell)
  line.wake_while(cell, function()
    return true
  end)
end

-- Wakes any in the first page that `is_wanted` picks, whichever key they wait for.
function line.wake_where(cell, is_wanted)
  line.walk(cell, function(row)
    if is_wanted(row) then
      wake(row)
    end
    return true
  end)
end

-- Has the waiter that was first until `call` came give up its alarm.
function line.wake_displaced(cell, call)
  line.walk(cell, function(row)
    if row.id ~= call and row.alarm > now then
      wake(row)
    end
    return row.id == call
  end)
end

-- Wakes those who keep a place here and had room beside `needed`, until this call came ahead.
function line.wake_passed(cell, admit, needed, weight, limit)
  local rank, own = line.rank_of(cell, admit), admit[cell]
  -- A call that stands here already has been counted by those behind it.
  if not rank or (own and own.rank == rank and own.weight == weight and own.limit == limit) then
    return
  end
  line.walk(cell, function(row)
    needed = needed + row.weight
    local had_room = needed <= limit
    local is_passed = row.id ~= admit.call and not line.is_behind(admit.call, rank, row)
    if is_passed and had_room and needed + weight > limit and not row.blocked then
      wake(row)
    end
    return had_room
  end)
end

-- A waiter's place, from 1.
function line.place(cell, row)
  local waiters, ahead = cell[WAITERS], 0
  if waiters.is_spilled then
    ahead = waiters:count_before(row, COUNTED_PLACES)
  end
  for _, other in ipairs(waiters) do
    if rows.precedes(other.rank, other.id, row.rank, row.id) then
      ahead = ahead + 1
    end
  end
  return ahead < COUNTED_PLACES and ahead + 1 or cell.waiting
end

-- Past the first page it does not ask whether the waiters are alive.
function line.describe(cell, view)
  local front = {}
  local is_whole = line.walk(cell, function(row)
    table.insert(front, row)
    return true
  end)
  if not is_whole and view.rows > PAGE then
    front = rows.first(cell, WAITERS, view.rows)
  end
  for index, row in ipairs(front) do
    view.waiters[index] = struct.pack('<sdB', row.label, row.since, row.blocked and 1 or 0)
  end
end

return line
