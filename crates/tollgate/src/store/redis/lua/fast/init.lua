-- The fast path: a group's admissions or finishes, for as long as they meet nothing unusual.
--
-- It judges all of a step's rules before it changes anything. Whatever it does not know fails an
-- `assert`, and the full rules get that step: a line, an expired lease, a resend, a damaged record.
--
-- It makes no function, since that would cost more than the work. A rule's file has its parts, each
-- after a line such as `--- judge`, and script.rs joins them in here at the same line:
--   read     makes the `rule` from its terms, and moves `at` past them
--   open     decodes its `record`. If that is left in `unsaved`, steps share it and one write
--   judge    sets `found` to any objection to an admission, and `take` follows if there is none
--   report   adds its windows to the answer's `numbers`
--   hold     asserts that a call still has its lease, and `free` follows
--
-- `load` gives it the `group`'s index in ARGV, its `first_step` from 0, and a table to leave what
-- is `unsaved` in.

local now, stored, reply = meta.now, meta.stored, meta.reply
local keys, redis_call, pack, read, byte = KEYS, redis.call, struct.pack, struct.unpack, string.byte

-- The first byte of terms whose rates have only fixed windows.
local FIXED_WINDOWS = 3

-- The section that a line leaves in a record after its last waiter.
local EMPTY_LINE = '^\9%z%z%z%z%z%z%z%z................................'

-- request.rs packs the terms. This many bytes follow an admission's receipt or a finish's ending,
-- and say nothing that matters here, nor do the five after the controls that were assumed.
local UNUSED_TERMS = 28

-- A table that is made with a nil has room for one entry.
local terms, slots, rules = ARGV[group], ARGV[group + 1], { nil }
local action, _, _, at = read('xsss', terms)
local receipt, guard, assumed, ending
if action == 'admit' then
  receipt, at = read('<H', terms, at)
  guard, assumed, at = read('<sHc0xxxxx', terms, at + UNUSED_TERMS)
else
  ending, at = read('<s', terms, at)
  at = at + UNUSED_TERMS
end
while at <= #terms do
  local slot, marker_slot, kind, waits, rule
  slot, marker_slot, kind, waits, at = read('<HHsB', terms, at)
  kind = kind == 'rate' and (byte(terms) == FIXED_WINDOWS and 'fixed' or 'metered') or kind
  --- read
  rule.slot, rule.waits, rules[#rules + 1] = slot, waits > 0, rule
end

local width, numbers, answer_format = (#slots - 1) / byte(slots), { nil }, nil
for step = first_step, byte(slots) - 1 do
  local caller, before_slots = ARGV[group + 2 + step], 1 + step * width
  local call, objector, objection
  if not ending then
    assert(not stored[byte(slots, before_slots + receipt)])
    if guard ~= '' and (meta.has_controls or assumed ~= '') then
      local own_slots = slots:sub(before_slots + 1, before_slots + width)
      assert(not require('controls.current').unless_assumed(guard, assumed, own_slots))
    end
  end

  for position = 1, #rules do
    local rule = rules[position]
    local kind, index = rule.kind, byte(slots, before_slots + rule.slot)
    local value, record, found = stored[index], unsaved[-index], nil
    --- open
    rule.index = index
    if ending then
      --- hold
    else
      --- judge
    end
    if found and not objection then
      assert(found.is_final or not rule.waits)
      objector, objection = position, found
    elseif found and found.retry_at and objection.retry_at then
      objection.retry_at = math.max(objection.retry_at, found.retry_at)
    end
  end

  local count = 0
  for position = 1, #rules do
    local rule = rules[position]
    local kind, index = rule.kind, rule.index
    local record = unsaved[-index]
    if ending then
      --- free
    elseif not objection then
      --- take
    end
    --- report
  end

  if ending then
    reply[#reply + 1] = 'Y\0'
  elseif objection then
    local windows = pack('<' .. string.rep('d', count), unpack(numbers, 1, count))
    reply[#reply + 1] = require('denial')(objector, objection, windows) .. '\0'
  else
    answer_format = answer_format or '<c1' .. string.rep('d', count) .. 'x'
    reply[#reply + 1] = pack(answer_format, 'Q', unpack(numbers, 1, count))
  end
end
