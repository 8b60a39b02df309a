-- A suspended call, which is not judged and holds no place, and one that regroups afterwards.

local deny = require('deny')
local state = require('state')

-- A call that enters its owner's lock again is part of running work. That frees it from the
-- suspension of its guard and of that lock's key, but any other key would be new work.
local function first_suspended(admit, rules)
  local function key_of(rule)
    local key = rule.key:match('^%l+:(.*)$', #ARGV[1] + 1)
    return rule.marker and key:match('^(.*):') or key
  end
  local entered_keys = {}
  for _, rule in ipairs(rules) do
    if rule.kind.is_re_entered and rule.kind.is_re_entered(rule, admit) then
      entered_keys[key_of(rule)] = true
    end
  end
  if admit.suspends_guard and not next(entered_keys) then
    return 1
  end
  for _, index in ipairs({ admit.suspended:byte(1, -1) }) do
    if not entered_keys[key_of(rules[index])] then
      return index
    end
  end
end

local function regroup(admit, rules)
  local places = {}
  for index, rule in ipairs(rules) do
    if rule.waits and not rule.ticket then
      local weight, limit = rule.kind.demand(rule, admit)
      places[index] = weight and limit > 0 and { weight = weight, limit = limit } or nil
    end
  end
  return places, deny.take_places(admit, rules, places, admit.arrival or state.now)
end

-- Gives the answer for a call that a control holds back.
return function(admit, rules, leave_lines, readings)
  local suspended = first_suspended(admit, rules)
  if not suspended and not admit.regroups then
    return nil
  end
  for _, rule in ipairs(rules) do
    if rule.kind.note_life and not admit.check then
      rule.kind.note_life(rule)
    end
  end
  local places, standing
  if not suspended then
    places, standing = regroup(admit, rules)
  end
  leave_lines(admit, rules, places)
  return deny.answer(suspended or 1, { reason = 'suspended' }, readings(rules), standing)
end
