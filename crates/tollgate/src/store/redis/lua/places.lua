-- Where a refused call waits, and which other places it keeps. rules/places.rs gives the reasons.
--
-- A choice has the `blocker` that the call waits for, that rule's `objection`, and the `places` by
-- rule index, each with a `weight` and a `limit`.

local cells = require('cell')
local line = require('line')
local state = require('state')

local now = state.now
local NONE = -1
local AROUND_KEY = '\30'
local places = {}

local function place_at(rule, admit)
  local weight, limit = rule.kind.demand(rule, admit)
  return weight and { weight = weight, limit = limit }
end

-- The call's semaphores, as it finds them.
local function survey(admit, rules, objector, objection)
  local semaphores = {}
  for index, rule in ipairs(rules) do
    if rule.kind.is_semaphore then
      local semaphore = { index = index, rule = rule, is_closed = rule.limit == 0 }
      semaphore.capacity = rule.limit / rule.weight
      if index >= objector then
        semaphore.objection = index == objector and objection or rule.kind.judge(rule, admit)
      end
      local own = line.find(rule.cell, admit.call)
      semaphore.has_place = own and true or false
      semaphore.is_awaited = own and own.blocked or false
      semaphores[#semaphores + 1] = semaphore
    end
  end
  return semaphores
end

local function is_better_to_wait_at(semaphore, other)
  if semaphore.is_closed ~= other.is_closed then
    return semaphore.is_closed
  elseif semaphore.is_awaited ~= other.is_awaited then
    return semaphore.is_awaited
  end
  return semaphore.capacity < other.capacity
end

local function seems_used_with(rule, blocker)
  local holder = require('holders').first(rule.cell)
  return not holder or blocker.kind.taken_at(blocker, holder.id)
end

local function is_kept(admit, semaphore, blocker)
  if semaphore.is_closed then
    return false
  elseif blocker.is_awaited or (admit.has_moved and semaphore.has_place) then
    return semaphore.has_place
  elseif semaphore.objection then
    return false
  elseif semaphore.index < blocker.index and semaphore.rule.patience < blocker.rule.patience then
    return true
  end
  local is_tighter = semaphore.capacity < blocker.capacity
    or (semaphore.has_place and semaphore.capacity == blocker.capacity)
  return is_tighter and seems_used_with(semaphore.rule, blocker.rule)
end

local function among_semaphores(admit, rules, objector, objection)
  local semaphores, blocker = survey(admit, rules, objector, objection), nil
  for _, semaphore in ipairs(semaphores) do
    local is_candidate = semaphore.objection and semaphore.rule.patience == rules[objector].patience
    if is_candidate and (not blocker or is_better_to_wait_at(semaphore, blocker)) then
      blocker = semaphore
    end
  end
  local chosen = {}
  for _, semaphore in ipairs(semaphores) do
    if semaphore == blocker or is_kept(admit, semaphore, blocker) then
      chosen[semaphore.index] = place_at(semaphore.rule, admit)
    end
  end
  return { blocker = blocker.index, objection = blocker.objection, places = chosen }
end

-- `objector` is the first rule to refuse the call. Gives nothing if standing in line cannot help.
function places.choose(admit, rules, objector, objection)
  local choice = { blocker = objector, objection = objection, places = {} }
  if rules[objector].kind.is_semaphore then
    choice = among_semaphores(admit, rules, objector, objection)
  else
    choice.places[objector] = place_at(rules[objector], admit)
  end
  local awaited = choice.places[choice.blocker]
  if not awaited then
    return nil
  elseif awaited.limit == 0 then
    choice.places = { [choice.blocker] = awaited }
  end
  for index = 1, objector - 1 do
    local kind = rules[index].kind
    if kind.is_latest or (kind.is_lock and awaited.limit > 0) then
      choice.places[index] = place_at(rules[index], admit)
    end
  end
  return choice
end

-- Gives the packed start of a standing. A call that regroups has made no `choice`.
local function take(admit, rules, chosen, arrival, choice)
  local indexes = ''
  for index, rule in ipairs(rules) do
    local waiter = chosen[index]
    if waiter then
      waiter.id, waiter.rank = admit.call, rule.ticket or arrival - admit.head_start
      if waiter.limit == 0 then
        -- It would otherwise block the line for as long as it waits.
        waiter.weight, waiter.limit = 0, line.BYSTANDER
        waiter.rank = waiter.rank + line.BEHIND_ALL_ARRIVALS
      end
      waiter.gate, waiter.label, waiter.since = state.gate, admit.label, now
      waiter.blocked = choice and choice.blocker == index
      waiter.alarm = waiter.blocked and choice.objection.look_again_at or 0
      if choice and not waiter.blocked then
        local key = cells.key_of(rules[choice.blocker])
        waiter.label = table.concat({ admit.label, key, #key }, AROUND_KEY)
      end
      if rule.kind.is_lock then
        rule.kind.make_way(rule, admit)
      end
      line.stand(rule.cell, waiter, admit.head_start)
      indexes = indexes .. struct.pack('<d', index - 1)
    end
  end
  return struct.pack('<dHc0', arrival, #indexes / 8, indexes)
end

local function first_arrival(admit, rules, choice)
  if rules[choice.blocker].ticket then
    return now
  end
  -- After a lost reply the line knows the arrival although the call does not.
  local own = line.find(rules[choice.blocker].cell, admit.call)
  if own and own.limit ~= line.BYSTANDER then
    return own.rank + admit.head_start
  end
  local arrival = now
  for index in pairs(choice.places) do
    if not rules[index].ticket then
      arrival = math.max(arrival, line.next_arrival(rules[index].cell))
    end
  end
  return arrival
end

-- Gives the packed standing, as `regroup` does.
function places.stand(admit, rules, choice)
  local arrival = admit.arrival or first_arrival(admit, rules, choice)
  local lines = take(admit, rules, choice.places, arrival, choice)
  local rule = rules[choice.blocker]
  if rule.windows and choice.objection.look_again_at then
    line.wake_displaced(rule.cell, admit.call)
  end
  local place = admit.count_place and line.place(rule.cell, choice.places[choice.blocker])
  return lines .. struct.pack('<d', place or NONE)
end

-- Stands a call that a control has let go in every line in which it would wait. Gives those too.
function places.regroup(admit, rules)
  local chosen = {}
  for index, rule in ipairs(rules) do
    local place = rule.waits and not rule.ticket and place_at(rule, admit)
    chosen[index] = place and place.limit > 0 and place or nil
  end
  return take(admit, rules, chosen, admit.arrival or now) .. struct.pack('<d', NONE), chosen
end

return places
