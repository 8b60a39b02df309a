-- A semaphore that has no waiter and no expired lease. Its holders stay as holders.lua packs them.
--
-- Its record has `rows` by call, with false for one that is freed. Once they have spilled, those
-- are only the ones that have changed.
--
-- A row is the tag 1, three texts, and five numbers: its expiry, start, weight, fence and
-- generation. The tag 5 in place of the rows says that they have spilled.

--- read
rule = { kind = kind, slot = 0, waits = false, index = 0, ttl = 0, limit = 0, weight = 0, row = '' }
rule.ttl, rule.limit, rule.weight, at = read('<dxdd', terms, at)

--- open
if not record then
  record = {
    kind = kind, key = keys[index], is_changed = false, rows = {}, is_spilled = false, line = '',
    count = 0, weight = 0, first = 0, last = 0, generation = 0, limit = 0,
  }
  if value then
    local format, row_at, _
    format, _, record.count, record.weight, record.first, record.last, record.generation,
      record.limit, row_at = read('<c3dxdddddd', value)
    assert(format == FORMAT and record.first > now)
    record.line = value:match(EMPTY_LINE, row_at) or ''
    row_at = row_at + #record.line
    record.is_spilled = row_at == #value and byte(value, row_at) == 5
    while row_at <= #value and not record.is_spilled do
      local tag, id, _, _, _, after = read('Bsssc40', value, row_at)
      assert(tag == 1)
      record.rows[id], row_at = value:sub(row_at, after - 1), after
    end
  end
  unsaved[-index] = record
end
call = call or read('s', caller)
rule.row = record.rows[call]
if rule.row == nil and record.is_spilled then
  record.fetched = record.fetched or require('fast.spill').fetch(record, group)
  rule.row = record.fetched[step + 1]
end

--- judge
assert(not rule.row)
if record.weight + rule.weight > rule.limit then
  local first_id, first_expiry, first_label
  local rows = record.is_spilled and require('fast.spill').front(record) or record.rows
  for id, row in pairs(rows) do
    local _, _, label, expiry = read('<xsssd', row)
    if not first_id or require('rows').precedes(expiry, id, first_expiry, first_id) then
      first_id, first_expiry, first_label = id, expiry, label
    end
  end
  found = { reason = 'semaphore_full', holder = assert(first_label), look_again_at = first_expiry }
elseif record.count >= MOST_INLINE_ROWS and not record.rows_key then
  require('fast.spill').open(record)
end

--- take
do
  local expires, is_first = now + rule.ttl, record.count == 0
  record.rows[call] = pack('<Bc0ddddd', 1, caller, expires, now, rule.weight, 0, record.generation)
  record.first = (is_first or expires < record.first) and expires or record.first
  record.last = (is_first or expires > record.last) and expires or record.last
  record.count, record.weight = record.count + 1, record.weight + rule.weight
  record.limit, record.is_changed = rule.limit, true
end

--- hold
assert(rule.row)
rule.weight = read('<d', rule.row, #rule.row + 1 - 3 * 8)

--- free
record.count, record.weight = record.count - 1, record.weight - rule.weight
record.rows[call], record.is_changed = false, true

--- save
do
  local rows = ''
  keep_until = record.last
  if record.is_spilled or record.count > MOST_INLINE_ROWS then
    rows, keep_until = '\5', record.last + SPILL_GRACE
    require('fast.spill').save(record, keep_until)
  else
    for _, row in pairs(record.rows) do
      rows = rows .. (row or '')
    end
  end
  value = record.count > 0 and pack(
    '<c3dxddddddc0c0', FORMAT, record.last, record.count, record.weight,
    record.first, record.last, record.generation, record.limit, record.line, rows
  )
end
