-- The commonest admissions and finishes, a whole run at a time, on records as they are stored.
--
-- It only ever says yes. Each rule says how many of the next steps it passes, and stops short of
-- anything unusual: a line, an expired lease, a resend, a full limit. The steps that every rule
-- passes are written at once, and the full rules judge the one after.
--
-- A rule's file reads its terms into a table with four functions. `room` and `holds` get a record
-- and the steps that name it, and give how many they pass and what they found. `take` and `free`
-- then write those steps.

local meta = require('meta')
local run = require('run')

local keys = KEYS

-- How many of the next `count` steps have no record in a slot.
local function vacant(slot, count)
  local stored, first, is_own = run.stored, run.key(slot)
  first = first - run.keys_before
  for index = first, is_own and first + count - 1 or first do
    if stored[index] then
      return index - first
    end
  end
  return count
end

local function judge(rule, test, count)
  local stored, before, key, step = run.stored, run.keys_before, rule.key, run.step
  if not rule.is_own then
    count, rule[1] = test(rule, keys[key], stored[key - before], step, count)
    return count
  end
  for index = key, key + count - 1 do
    local passed, found = test(rule, keys[index], stored[index - before], step + index - key, 1)
    if passed == 0 then
      return index - key
    elseif found then
      rule[index - key + 1] = found
    end
  end
  return count
end

local function write(rule, change, count, out)
  local key, step = rule.key, run.step
  if not rule.is_own then
    return change(rule, keys[key], rule[1], step, count, out)
  end
  for offset = 0, count - 1 do
    change(rule, keys[key + offset], rule[offset + 1], step + offset, 1, out)
  end
end

-- Gives how many of the next `count` steps pass every rule's `test`, and the rules.
local function judge_rules(at, test, count)
  local header, rules = run.header, {}
  while count > 0 and at <= #header do
    local key, marker, file, terms_at = struct.unpack('<HHs', header, at)
    local kind = file == 'rate' and 'shortcut.rate'
      or file == 'semaphore' and 'shortcut.semaphore'
      or 'shortcut.lease'
    local rule
    rule, at = require(kind).read(header, terms_at, marker)
    rule.key, rule.is_own = run.key(key)
    count = judge(rule, rule[test], count)
    if marker > 0 then
      count = vacant(marker, count)
    end
    rules[#rules + 1] = rule
  end
  return count, rules
end

-- How many of the next `count` steps have assumed the controls that are in force.
local function well_steered(guard, assumed, count)
  if guard ~= '' and (assumed ~= '' or meta.has_controls()) then
    for offset = 0, count - 1 do
      if require('controls').unless_assumed(guard, assumed, offset) then
        return offset
      end
    end
  end
  return count
end

-- Gives how many steps it has done, as `finish` does.
local function admit(reply)
  local receipt, _, _, _, guard, assumed, rules_at =
    struct.unpack('<HddxxxxdsHc0xxxxx', run.header, run.shared_at)
  local count, rules = judge_rules(rules_at, 'room', vacant(receipt, run.left))
  count = well_steered(guard, assumed, count)
  if count == 0 then
    return 0
  end
  local locks = 0
  for index = 1, #rules do
    locks = rules[index].is_lock and locks + 1 or locks
  end
  local fence = locks > 0 and meta.take_fences(locks * count) or 0
  reply[#reply + 1] = struct.pack('<c1Hd', 'Q', count, fence)
  for index = 1, #rules do
    local rule = rules[index]
    if rule.is_lock then
      rule.fence, rule.fence_stride, fence = fence, locks, fence + 1
    end
    write(rule, rule.take, count, reply)
  end
  run.advance(count)
  return count
end

local function finish(reply)
  local ending, _, _, _, _, _, rules_at = struct.unpack('<sHdHdd', run.header, run.shared_at)
  local count, rules = judge_rules(rules_at, 'holds', run.left)
  if count == 0 then
    return 0
  end
  local gone = {}
  for index = 1, #rules do
    local rule = rules[index]
    if rule.mark and ending == 'success' then
      rule:mark(count)
    end
    write(rule, rule.free, count, gone)
  end
  if gone[1] then
    redis.call('UNLINK', unpack(gone))
  end
  reply[#reply + 1] = string.rep('Y\0', count)
  run.advance(count)
  return count
end

return { admit = admit, finish = finish }
