-- The other half of admit.lua: what happens to a call that a rule objects to.

local state = require('state')

-- How a ticket ends when another rule skips or rejects its call.
local VERDICT_ON_TICKET = {
  period_done = 'done', once_done = 'done',
  cost_over_limit = 'failed', fingerprint_mismatch = 'failed',
}

-- A call that can never fit must not be told to come back later.
local function first_oversize(rules)
  for index, rule in ipairs(rules) do
    local objection = rule.kind.oversize and rule.kind.oversize(rule)
    if objection then
      return index, objection
    end
  end
end

return function(admit, rules, index, objection, leave_lines, readings)
  if admit.is_out_of_reach and objection.reason == 'cost_over_limit' then
    objection.reason, objection.is_final = 'rate_limited', false
  end
  if not objection.is_final and not admit.is_out_of_reach then
    local oversize_index, oversize = first_oversize(rules)
    if oversize then
      index, objection = oversize_index, oversize
    end
  end

  local places, standing
  if not objection.is_final then
    local choice = rules[index].waits and require('places').choose(admit, rules, index, objection)
    if state.dead_rows_remain then
      return 'A'
    elseif choice then
      places, standing = choice.places, require('places').stand(admit, rules, choice)
      index, objection = choice.blocker, choice.objection
    end
  elseif not admit.check then
    for _, rule in ipairs(rules) do
      if rule.kind.conclude then
        rule.kind.conclude(rule, admit.call, objection.reason, VERDICT_ON_TICKET[objection.reason])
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
  return require('denial')(index, objection, readings(rules), standing)
end
