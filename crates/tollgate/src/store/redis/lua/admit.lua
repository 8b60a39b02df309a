-- Admission: judge every rule, then take all of them or none.

local cells = require('cell')
local state = require('state')

local now = state.now

local function leave_lines(admit, rules, except)
  for index = 1, #rules do
    local cell = rules[index].cell
    if cell.waiting > 0 and not (except and except[index]) then
      require('line').leave(cell, admit.call)
    end
  end
end

local function readings(rules)
  local packed = ''
  for index = 1, #rules do
    local rule = rules[index]
    if rule.windows then
      packed = packed .. rule.kind.read_windows(rule)
    end
  end
  return packed
end

-- Recognises the resend of an admission whose reply was lost.
local function earlier_grant(admit, rules)
  local granted_at, has_every_lease = nil, true
  for index = 1, #rules do
    local rule = rules[index]
    local at = rule.kind.taken_at(rule, admit.call)
    if at then
      granted_at = at
    elseif rule.ttl then
      has_every_lease = false
    end
  end
  if granted_at and not has_every_lease then
    -- Part of that grant has run out. The rest must not stand in the call's own way.
    for _, rule in ipairs(rules) do
      if rule.ttl then
        rule.kind.finish(rule, admit.call, 'retry')
      end
    end
    return nil
  end
  return granted_at
end

local function grant(admit, rules, earlier)
  local fences = ''
  for index = 1, #rules do
    local rule = rules[index]
    if (earlier and rule.ttl) or not (earlier or admit.check) then
      local fence = rule.kind.take(rule, admit)
      if fence then
        fences = fences .. struct.pack('<d', fence)
      end
    end
  end
  leave_lines(admit, rules)
  local windows = readings(rules)
  return struct.pack('<c1dHc0Hc0', 'G', earlier or now, #fences / 8, fences, #windows / 16, windows)
end

local function holds_nothing(rules)
  for index = 1, #rules do
    if rules[index].ttl then
      return false
    end
  end
  return true
end

local function decide(admit, rules, remembered)
  local earlier = remembered or earlier_grant(admit, rules)
  if earlier then
    -- A repeat renews the leases, so it must not where a renewal would be turned down.
    if not require('finish').holds_all(rules, admit.call, admit.max_hold) then
      return struct.pack('<c1d', 'X', earlier)
    elseif require('finish').stop_if_superseded(rules) then
      return 'S'
    end
    return grant(admit, rules, earlier)
  end
  if admit.suspends_guard or admit.suspended ~= '' or admit.regroups then
    local answer = require('suspension')(admit, rules, leave_lines, readings)
    if answer then
      return answer
    end
  end
  for index = 1, #rules do
    local rule = rules[index]
    if rule.kind.is_upgrade and rule.kind.is_upgrade(rule, admit) then
      leave_lines(admit, rules)
      return struct.pack('<c1d', 'U', index - 1)
    end
  end
  for index = 1, #rules do
    local rule = rules[index]
    local objection = rule.kind.judge(rule, admit)
    if objection then
      return require('deny')(admit, rules, index, objection, leave_lines, readings)
    end
  end
  if admit.receipt and holds_nothing(rules) then
    require('record').set_stage(admit.receipt, 0, now)
  end
  return grant(admit, rules)
end

local function admit(step, at)
  local call, owner, label, receipt, arrival, head_start, has_moved, terms_at =
    struct.unpack('<sssHddB', step, at)
  local count_place, check, remember, max_hold, steering_at = struct.unpack('<BBBd', step, terms_at)
  local guard, assumed, suspended, suspends_guard, is_out_of_reach, regroups, rules_at =
    struct.unpack('<sHc0Hc0BBB', step, steering_at)
  local stage, remembered
  if state.values[state.keys[receipt]] then
    stage, remembered = require('record').stage(state.keys[receipt])
    if stage and stage > 0 then
      return 'L'
    end
  end
  local rules = cells.read_rules(step, rules_at)
  for index = 1, #rules do
    if rules[index].is_stale then
      return 'W'
    end
  end
  if guard ~= '' and (assumed ~= '' or meta.has_controls) then
    local current = require('controls.current').unless_assumed(guard, assumed, state.slots)
    if current then
      return current
    end
  end
  for index = 1, #rules do
    rules[index].kind.open(rules[index])
  end
  local answer = decide({
    call = call,
    owner = owner,
    label = label,
    arrival = arrival >= 0 and arrival,
    head_start = head_start,
    has_moved = has_moved == 1,
    count_place = count_place == 1,
    check = check == 1,
    max_hold = max_hold,
    receipt = remember == 1 and check == 0 and state.keys[receipt],
    is_resume = rules[1] and rules[1].is_resume,
    -- A byte for the index of each rule whose key is suspended.
    suspended = suspended,
    suspends_guard = suspends_guard == 1,
    is_out_of_reach = is_out_of_reach == 1,
    regroups = regroups == 1,
  }, rules, remembered)
  for index = 1, #rules do
    cells.close(rules[index].cell)
  end
  return answer
end

return { admit = admit }
