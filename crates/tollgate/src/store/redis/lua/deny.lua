-- The other half of admit.lua: what happens to a call that a rule objects to.
--
-- An objection has a `reason`, and `is_final` if it is a skip or a rejection. It may have a
-- `holder`, a `window`, a `retry_at` and a `look_again_at`.

local state = require('state')

local now = state.now
local NONE = -1
local deny = {}

local function arrival_of(admit, rules, places, blocker)
  if admit.arrival or rules[blocker].ticket then
    return admit.arrival or now
  end
  local line = require('line')
  -- After a lost reply the line knows the arrival although the call does not.
  local own = line.find(rules[blocker].cell, admit.call)
  if own and own.limit ~= line.BYSTANDER then
    return own.rank
  end
  local arrival = now
  for index in pairs(places) do
    arrival = math.max(arrival, line.next_arrival(rules[index].cell))
  end
  return arrival
end

-- Gives the packed standing. A call that regroups has no `blocker`.
function deny.take_places(admit, rules, places, arrival, blocker, alarm)
  local line, indexes = require('line'), ''
  for index, rule in ipairs(rules) do
    local waiter = places[index]
    if waiter then
      local setback = waiter.limit == line.BYSTANDER and line.BEHIND_ALL_ARRIVALS or 0
      waiter.id, waiter.rank = admit.call, rule.ticket or arrival + setback
      waiter.gate, waiter.label, waiter.since = state.gate, admit.label, now
      waiter.blocked = index == blocker
      waiter.alarm = waiter.blocked and alarm or 0
      line.stand(rule.cell, waiter)
      indexes = indexes .. struct.pack('<d', index - 1)
    end
  end
  local place = blocker and admit.count_place and line.place(rules[blocker].cell, places[blocker])
  return struct.pack('<dHc0d', arrival, #indexes / 8, indexes, place or NONE)
end

-- Stands the call in the line of the rule that refused it, and of the locks and semaphores before.
-- Gives the places by rule index, and the packed standing.
local function stand(admit, rules, blocker, objection)
  local places = {}
  for index = blocker, 1, -1 do
    local rule = rules[index]
    if index == blocker or rule.kind.keeps_place then
      local weight, limit = rule.kind.demand(rule, admit)
      places[index] = weight and { weight = weight, limit = limit }
    end
    if not places[blocker] then
      return nil
    elseif places[blocker].limit == 0 then
      -- It would otherwise block its lines for as long as it waits.
      places[blocker] = { weight = 0, limit = require('line').BYSTANDER }
      break
    end
  end
  local arrival = arrival_of(admit, rules, places, blocker)
  return places, deny.take_places(admit, rules, places, arrival, blocker, objection.look_again_at)
end

-- A call that can never fit must not be told to come back later.
local function first_oversize(rules)
  for index, rule in ipairs(rules) do
    local objection = rule.kind.oversize and rule.kind.oversize(rule)
    if objection then
      return index, objection
    end
  end
end

function deny.answer(index, objection, windows, standing)
  return struct.pack(
    '<c1dssdddHc0c0',
    'D',
    index - 1,
    objection.reason,
    objection.holder or '',
    objection.window and objection.window - 1 or NONE,
    objection.retry_at or NONE,
    objection.look_again_at or NONE,
    #windows / 16,
    windows,
    standing or struct.pack('<d', NONE)
  )
end

function deny.deny(admit, rules, index, objection, leave_lines, readings)
  if admit.is_out_of_reach and objection.reason == 'cost_over_limit' then
    objection.reason, objection.is_final = 'rate_limited', false
  end
  if not objection.is_final then
    local oversize_index, oversize = first_oversize(rules)
    if oversize and not admit.is_out_of_reach then
      index, objection = oversize_index, oversize
    elseif state.untidy then
      return 'A'
    end
  end

  local places, standing
  if not objection.is_final then
    if rules[index].waits then
      places, standing = stand(admit, rules, index, objection)
    end
  elseif not admit.check then
    for _, rule in ipairs(rules) do
      if rule.kind.conclude then
        rule.kind.conclude(rule, admit.call, objection.reason)
      end
    end
  end
  leave_lines(admit, rules, places)

  if objection.reason == 'rate_limited' then
    for _, rule in ipairs(rules) do
      if objection.retry_at and rule.windows then
        local room_at = rule.kind.last_room(rule, 0)
        objection.retry_at = room_at and math.max(objection.retry_at, room_at)
      end
    end
  end
  return deny.answer(index, objection, readings(rules), standing)
end

return deny
