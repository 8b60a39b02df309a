-- What follows an admission: renewal, and the end.

local cells = require('cell')
local state = require('state')

local steps = {}

-- Gives the rules, and whether the call holds all of their leases.
local function open_all(step, at, call)
  local rules, is_held = cells.read_rules(step, at), true
  for index = 1, #rules do
    local rule = rules[index]
    rule.kind.open(rule)
    if is_held and rule.ttl and not rule.kind.taken_at(rule, call) then
      is_held = false
    end
  end
  return rules, is_held
end

function steps.renew(step, at)
  local call, rules_at = struct.unpack('s', step, at)
  local rules, is_held = open_all(step, rules_at, call)
  for _, rule in ipairs(rules) do
    if is_held and rule.kind.is_revoked and rule.kind.is_revoked(rule.cell, call) then
      is_held = false
    end
  end
  for _, rule in ipairs(rules) do
    if is_held and rule.auto_extend then
      rule.kind.renew(rule, call)
    end
    cells.close(rule.cell)
  end
  return is_held and 'Y' or 'N'
end

function steps.finish(step, at)
  local call, ending, pause, max, receipt, rules_at = struct.unpack('<ssHdH', step, at)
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
  local rules, is_held = open_all(step, rules_at, call)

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
  if receipt > 0 then
    require('record').set_stage(state.keys[receipt], how, is_held and 1 or 0)
  end
  return is_held and 'Y' or 'N'
end

return steps
