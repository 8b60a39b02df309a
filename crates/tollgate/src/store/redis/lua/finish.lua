-- What follows an admission: renewal, and the end.

local cells = require('cell')
local state = require('state')

local NO_CALL = '-'

local steps = {}

-- Whether the call has all of its leases. Unless `max_hold` is negative, it must also be free to
-- keep them: they are younger than that, and no operator has released them.
function steps.holds_all(rules, call, max_hold)
  for index = 1, #rules do
    local rule = rules[index]
    if rule.ttl then
      local at, is_revoked = rule.kind.taken_at(rule, call), rule.kind.is_revoked
      if not at then
        return false
      elseif max_hold >= 0 then
        if state.now - at >= max_hold or (is_revoked and is_revoked(rule.cell, call)) then
          return false
        end
      end
    end
  end
  return true
end

-- Says whether a newer request stops the call that holds these rules, which is then told so.
function steps.stop_if_superseded(rules)
  for _, rule in ipairs(rules) do
    if rule.kind.stop_if_superseded and rule.kind.stop_if_superseded(rule) then
      return true
    end
  end
end

-- Also gives the id to act under: none, if the call's leases are those of a later grant.
local function open_all(step, at, call)
  local max_hold, taken_by, rules_at = struct.unpack('<dd', step, at)
  local rules = cells.read_rules(step, rules_at)
  for index = 1, #rules do
    local rule = rules[index]
    rule.kind.open(rule)
    local taken_at = taken_by < FOREVER and rule.ttl and rule.kind.taken_at(rule, call)
    if taken_at and taken_at > taken_by then
      call = NO_CALL
    end
  end
  return rules, steps.holds_all(rules, call, max_hold), call
end

function steps.renew(step, at)
  local call, tenure_at = struct.unpack('<s', step, at)
  local rules, is_held = open_all(step, tenure_at, call)
  local answer = not is_held and 'N' or steps.stop_if_superseded(rules) and 'S' or 'Y'
  for _, rule in ipairs(rules) do
    if answer == 'Y' and rule.auto_extend then
      rule.kind.renew(rule, call)
    end
    cells.close(rule.cell)
  end
  return answer
end

function steps.finish(step, at)
  local id, ending, pause, max, receipt, tenure_at = struct.unpack('<ssHdH', step, at)
  if ending == 'pause' and cells.exists(state.keys[pause]) then
    return 'Y'
  end
  local how
  if receipt > 0 then
    how = ({ success = 1, failure = 2, retry = 3, pause = 4 })[ending]
    local first, was_held = require('record').stage(state.keys[receipt])
    if first == how then
      return was_held == 1 and 'Y' or 'N'
    elseif first and first > 0 then
      return 'L'
    end
  end
  local rules, is_held, call = open_all(step, tenure_at, id)
  local has_tenure = struct.unpack('<d', step, tenure_at) >= 0
  for _, rule in ipairs(rules) do
    is_held = is_held and not (has_tenure and rule.cell.was_stopped == 1)
  end

  -- Work that succeeded has happened whether or not it was covered. Any other ending may have
  -- been caused by the loss, and somebody else may be running by now.
  if not is_held and ending ~= 'success' then
    ending = 'retry'
  end
  for index = 1, #rules do
    local rule = rules[index]
    if rule.ttl then
      rule.kind.finish(rule, call, ending, max)
    end
    if rule.cell.waiting > 0 then
      require('line').leave(rule.cell, call)
    end
  end
  for index = 1, #rules do
    cells.close(rules[index].cell)
  end

  if ending == 'pause' then
    require('pause').begin(state.keys[pause], max)
  end
  if receipt > 0 and call ~= NO_CALL then
    require('record').set_stage(state.keys[receipt], how, is_held and 1 or 0)
  end
  return is_held and 'Y' or 'N'
end

return steps
