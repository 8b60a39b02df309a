-- The fast path: admissions and finishes that meet nothing unusual, with no cell and no line.
--
-- It judges all of a step's rules before it changes anything. Whatever it does not know fails an
-- `assert`, and the full rules get that step: a line, an expired lease, a resend, a damaged record.
--
-- A rule's file gives a function that reads its terms into a table with two pairs of functions.
-- `judge` gives any objection to an admission, and `take` follows. `hold` asserts that a call still
-- has its lease, and `free` follows. Before either pair, the table gets the step's `key`.

local meta = require('meta')
local values = require('values')

local keys, unpack = KEYS, struct.unpack

-- The records that stay decoded until the commit, by key. Each has a `save`.
local opened = {}

-- The latest terms to be read, and what they say. Only a finish has an `ending`.
local known_terms, rules, receipt, guard, assumed, ending

local function read(terms)
  local file, _, _, at = unpack('xsss', terms)
  if file == 'admit' then
    receipt, _, guard, assumed, at = unpack('<Hc28sHc0xxxxx', terms, at)
    ending = false
  else
    ending, _, at = unpack('<sc28', terms, at)
  end
  known_terms, rules = nil, {}
  while at <= #terms do
    local slot, marker, kind, waits, terms_at = unpack('<HHsB', terms, at)
    local rule
    rule, at = require('fast.' .. kind)(terms, terms_at, marker, opened)
    rule.slot, rule.waits, rules[#rules + 1] = slot, waits > 0, rule
  end
  known_terms = terms
end

-- Gives the step's call, and the first rule to object with its objection.
local function judge(terms, slots, caller)
  if terms ~= known_terms then
    read(terms)
  end
  if not ending then
    assert(not values.of[keys[slots:byte(receipt)]])
    if guard ~= '' and (assumed ~= '' or meta.has_controls) then
      assert(not require('controls.current').unless_assumed(guard, assumed, slots))
    end
  end
  local call, objector, objection = unpack('s', caller), nil, nil
  for index = 1, #rules do
    local rule = rules[index]
    rule.key = keys[slots:byte(rule.slot)]
    local found = (ending and rule.hold or rule.judge)(rule, call, caller, slots)
    if found and not objection then
      assert(found.is_final or not rule.waits)
      objector, objection = index, found
    elseif found and found.retry_at and objection.retry_at then
      objection.retry_at = math.max(objection.retry_at, found.retry_at)
    end
  end
  return call, objector, objection
end

-- Gives nothing for a step that is left to the full rules.
local function decide(terms, slots, caller)
  local is_usual, call, objector, objection = pcall(judge, terms, slots, caller)
  if not is_usual then
    return nil
  end
  local fences, windows = '', ''
  for index = 1, #rules do
    local rule = rules[index]
    if ending then
      rule.free(rule, call, ending == 'success')
    elseif not objection then
      fences = fences .. (rule.take(rule, call, caller) or '')
    end
    windows = rule.windows and windows .. rule.read_windows(rule) or windows
  end
  if objection then
    return require('denial')(objector, objection, windows) .. '\0'
  end
  return ending and 'Y\0'
    or struct.pack('<c1dHc0Hc0x', 'G', meta.now, #fences / 8, fences, #windows / 16, windows)
end

local function commit()
  for key, record in pairs(opened) do
    opened[key] = nil
    record:save()
  end
  values.save()
  return true
end

return { decide = decide, commit = commit }
