-- Carries out a batch of one namespace's steps, in order and all at one instant.
--
-- KEYS are the namespace's meta key, the records that are likely to exist, the other records, the
-- controls if they are needed, a key that never exists, and any others. ARGV is the keys' prefix, a
-- byte for where each of those three parts ends and one for fence.lua, and then each group of steps
-- that have the same terms:
--   the terms, which name each key by a slot;
--   a byte for how many steps there are, and for each slot of each step, its key's index in KEYS;
--   each step's caller.

-- The first byte of the terms. Any other is one of the fast path's.
local FULL_RULES, IN_PLACE = 0, 1

-- When the fast path has declined as many steps of a group in a row, their key is a crowded one.
local MOST_DECLINED = 2

local reply, keys, redis_call = meta.reply, KEYS, redis.call

local last_likely, last_record, last_read = ARGV[2]:byte(1, 3)
local stored, found = redis_call('MGET', unpack(keys, 1, last_likely)), 0
for index = 1, last_likely do
  found = stored[index] and found + 1 or found
end
meta.stored = stored

-- One more command mostly shows that nothing else exists: no other record, no control, and no key
-- of another type, which MGET takes for a missing one.
local first = found == last_likely and last_likely + 1 or 1
local others = first <= last_read and redis_call('EXISTS', unpack(keys, first, last_read)) or 0
others = first == 1 and others - found or others
if others > 0 and last_read > last_record and redis_call('EXISTS', keys[last_read]) == 1 then
  meta.has_controls, others = true, others - 1
end
if others > 0 and last_record > last_likely then
  for offset, value in ipairs(redis_call('MGET', unpack(keys, last_likely + 1, last_record))) do
    stored[last_likely + offset], others = value, value and others - 1 or others
  end
end
for index = 1, others > 0 and last_record or 0 do
  if not stored[index] and redis_call('EXISTS', keys[index]) == 1 then
    require('unreadable')(keys[index])
  end
end

if stored[1] then
  if #stored[1] ~= 19 or stored[1]:find(FORMAT, 1, true) ~= 1 then
    require('unreadable')(keys[1], stored[1])
  end
  local fence = struct.unpack('<d', stored[1], 12)
  meta.last_fence, meta.committed_fence = fence, fence
end

-- The full rules, once they have been needed. They cannot commit after a step has lacked a key.
local steps
local at = 3
while ARGV[at] do
  local terms, slots = ARGV[at], ARGV[at + 1]
  local way, count, before, declined = terms:byte(), slots:byte(), #reply, 0
  local is_fast = way ~= FULL_RULES and way ~= IN_PLACE
  while #reply - before < count do
    if is_fast and declined < MOST_DECLINED and (not steps or steps.commit()) then
      local unsaved, answered = {}, #reply
      pcall(load, 'fast', at, #reply - before, unsaved)
      if next(unsaved) then
        load('fast.save', at, 0, unsaved)
      end
      meta.committed, meta.committed_fence = #reply, meta.last_fence
      declined = #reply > answered and 1 or declined + 1
    end
    if #reply - before < count then
      steps = require('steps')
      if not steps.decide(at, #reply - before, way == IN_PLACE) then
        return steps.commit()
      end
    end
  end
  at = at + 2 + count
end
return steps and steps.commit()
