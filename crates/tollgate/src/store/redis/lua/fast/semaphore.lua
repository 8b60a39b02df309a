-- A semaphore that has no waiter and no expired lease. Its holders stay as holders.lua packs them.
--
-- An opened record has `rows` by call: all of them, or once it has spilled only those that have
-- changed, with false for one that is freed.

local meta = require('meta')
local values = require('values')

local now, stored, pack, unpack = meta.now, values.of, struct.pack, struct.unpack

-- The record's header and semaphore.lua's totals.
local HEAD = '<c3dxdddddd'
local HOLDER, SPILLED = '\1', '\5'

local function save(of)
  local rows, keep_until = '', of.last
  if not of.is_changed then
    return
  elseif of.is_spilled or of.count > meta.MOST_INLINE_ROWS then
    rows, keep_until = SPILLED, of.last + meta.SPILL_GRACE
    require('fast.spill').save(of, keep_until)
  else
    for _, row in pairs(of.rows) do
      rows = rows .. (row or '')
    end
  end
  values.changed[of.key] = keep_until
  stored[of.key] = of.count > 0 and pack(
    HEAD, meta.FORMAT, of.last, of.count, of.weight, of.first, of.last, of.generation, of.limit
  ) .. of.empty_line .. rows
end

local function open(key)
  local value = stored[key]
  local of = {
    key = key, save = save, rows = {}, empty_line = '', is_spilled = false, is_changed = false,
    count = 0, weight = 0, first = 0, last = 0, generation = 0, limit = 0, freed = 0,
  }
  if value then
    local format, at, _
    format, _, of.count, of.weight, of.first, of.last, of.generation, of.limit, at =
      unpack(HEAD, value)
    of.empty_line = value:match(meta.EMPTY_LINE, at) or ''
    at = at + #of.empty_line
    of.is_spilled = value:sub(at) == SPILLED
    assert(format == meta.FORMAT and of.first > now)
    assert(not of.is_spilled or require('declared').has_spill(key, 'holders'))
    while at <= #value and not of.is_spilled do
      local tag, call, _, _, _, after = unpack('c1sssc40', value, at)
      assert(tag == HOLDER)
      of.rows[call], at = value:sub(at, after - 1), after
    end
  end
  return of
end

-- Gives the record, and the call's row if it has one.
local function find(rule, call)
  local of = rule.opened[rule.key] or open(rule.key)
  rule.opened[rule.key], rule.of = of, of
  local row = of.rows[call]
  if row == nil and of.is_spilled then
    row = require('fast.spill').find(of, call)
  end
  return of, row
end

local function refusal(of)
  local first, first_expiry, first_label
  local stored_first = of.is_spilled and require('fast.spill').first(of)
  for _, rows in ipairs({ of.rows, { stored_first } }) do
    for _, row in pairs(rows) do
      if row then
        local call, _, label, expiry = unpack('<xsssd', row)
        if not first or require('rows').precedes(expiry, call, first_expiry, first) then
          first, first_expiry, first_label = call, expiry, label
        end
      end
    end
  end
  return { reason = 'semaphore_full', holder = assert(first_label), look_again_at = first_expiry }
end

local function judge(rule, call)
  local of, row = find(rule, call)
  assert(not row)
  if of.weight + rule.weight > rule.limit then
    return refusal(of)
  elseif of.count >= meta.MOST_INLINE_ROWS and not of.is_spilled then
    assert(require('declared').has_spill(of.key, 'holders'))
  end
end

local function take(rule, call, caller)
  local of, expires = rule.of, now + rule.ttl
  of.rows[call] = pack('<c1c0ddddd', HOLDER, caller, expires, now, rule.weight, 0, of.generation)
  of.first = (of.count == 0 or expires < of.first) and expires or of.first
  of.last = (of.count == 0 or expires > of.last) and expires or of.last
  of.count, of.weight = of.count + 1, of.weight + rule.weight
  of.limit, of.is_changed = rule.limit, true
end

local function hold(rule, call)
  local _, row = find(rule, call)
  rule.held = unpack('<d', assert(row), #row - 23)
end

local function free(rule, call)
  local of = rule.of
  of.count, of.weight, of.freed = of.count - 1, of.weight - rule.held, of.freed + 1
  of.rows[call], of.is_changed = false, true
  if of.count == 0 then
    of.generation, of.empty_line = 0, ''
  end
end

return function(terms, at, _, opened)
  local ttl, limit, weight, after = unpack('<dxdd', terms, at)
  return {
    judge = judge, take = take, hold = hold, free = free, key = '', slot = 0, waits = false,
    ttl = ttl, limit = limit, weight = weight, opened = opened, of = false, held = 0,
  }, after
end
