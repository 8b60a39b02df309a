-- A suspended call, which is not judged and holds no place, and one that regroups afterwards.

local cells = require('cell')

-- A call that enters its owner's lock again is part of running work. That frees it from the
-- suspension of its guard and of that lock's key, but any other key would be new work.
local function first_suspended(admit, rules)
  local entered_keys = {}
  for _, rule in ipairs(rules) do
    if rule.kind.is_re_entered and rule.kind.is_re_entered(rule, admit) then
      entered_keys[cells.key_of(rule)] = true
    end
  end
  if admit.suspends_guard and not next(entered_keys) then
    return 1
  end
  for _, index in ipairs({ admit.suspended:byte(1, -1) }) do
    if not entered_keys[cells.key_of(rules[index])] then
      return index
    end
  end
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
    standing, places = require('places').regroup(admit, rules)
  end
  leave_lines(admit, rules, places)
  return require('denial')(suspended or 1, { reason = 'suspended' }, readings(rules), standing)
end
