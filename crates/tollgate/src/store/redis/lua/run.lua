-- The run that is being carried out: steps in a row that differ only in their calls and keys.
--
-- In ARGV it is a header, then the part of each step that is its own. The header ends with the
-- part that they share, which names each key by a slot. A slot has one key for all the steps, or
-- a key for each, side by side in KEYS.

local meta = require('meta')

local SLOTS_AT, SLOT_BYTES = 9, 3
local SHORT_CUT, IN_PLACE = 1, 2

local run = {
  header = '', shared_at = 0, slots = 0,
  file = '', action = '', gate = '', has_shortcut = false, is_in_place = false,
  -- The next step's index in ARGV, and how many steps are before it and from it on.
  step = 3, done = 0, left = 0,
  -- What the run's keys held when last read, each at its index in KEYS less `keys_before`.
  stored = false, keys_before = 0, last_key = 0,
}

-- Says whether there is another.
function run.open_next()
  local header = ARGV[run.step]
  if not header then
    return false
  end
  local way
  way, run.left, run.keys_before, run.last_key, run.slots = struct.unpack('<BHHHB', header)
  run.file, run.action, run.gate, run.shared_at =
    struct.unpack('sss', header, SLOTS_AT + SLOT_BYTES * run.slots)
  run.header, run.step, run.done = header, run.step + 1, 0
  run.has_shortcut, run.is_in_place = way == SHORT_CUT, way == IN_PLACE
  return true
end

function run.advance(count)
  run.step, run.done, run.left = run.step + count, run.done + count, run.left - count
end

-- Gives the index in KEYS of the next step's key, and whether each step has its own.
function run.key(slot)
  local first, stride = struct.unpack('<HB', run.header, SLOTS_AT + SLOT_BYTES * (slot - 1))
  return first + stride * run.done, stride == 1
end

function run.read()
  local before, last = run.keys_before, run.last_key
  local stored = last > before and redis.call('MGET', unpack(KEYS, before + 1, last)) or {}
  local found = 0
  for index = 1, last - before do
    if stored[index] then
      found = found + 1
    end
  end
  -- MGET takes a key of another type for a missing one.
  if found < last - before and redis.call('EXISTS', unpack(KEYS, before + 1, last)) > found then
    for index = before + 1, last do
      if not stored[index - before] and redis.call('EXISTS', KEYS[index]) == 1 then
        meta.give_up(KEYS[index])
      end
    end
  end
  -- The first run's keys begin with the meta key.
  if before == 0 and run.done == 0 then
    meta.load(stored[1])
  end
  run.stored = stored
end

return run
