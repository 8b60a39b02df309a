-- A rate with fixed windows, no waiter and no other usage. rate/usage.lua has its layout.
--
-- The rule is a list of its windows, and its record one of each window's start, end and use.

--- read
do
  rule, at = { kind = kind, slot = 0, waits = false, index = 0 }, at + 1
  for place = 1, byte(terms, at - 1) do
    local period, span, limit, burst, cost, is_on_calendar, starts, ends
    period, span, limit, burst, cost, is_on_calendar, starts, ends, at =
      read('<xdddddBdd', terms, at)
    if is_on_calendar == 0 then
      starts = now - now % span
      ends = starts + span
    end
    assert(starts <= now and now < ends)
    rule[place] = {
      period = period, span = span, limit = limit, burst = burst, cost = cost,
      starts = starts, ends = ends,
    }
  end
end

--- open
if not record then
  record = {
    kind = kind, rule = rule, is_changed = false, has_lapsed_usage = false,
    cool_until = 0, call = '', line = '', 0, 0, 0,
  }
  for place = 1, #rule do
    local window = rule[place]
    record[3 * place - 2], record[3 * place - 1], record[3 * place] = window.starts, window.ends, 0
  end
  if value then
    local format, keep_until, usages, usage_at, _
    format, keep_until, record.cool_until, record.call, _, usages, usage_at =
      read('<c3dxdsdH', value)
    assert(format == FORMAT and keep_until > now)
    for _ = 1, usages do
      local algorithm, period, span, limit, _, starts, ends, used, after =
        read('<Bddddddd', value, usage_at)
      local place = 1
      while rule[place].period ~= period do
        place = place + 1
      end
      assert(algorithm == 0 and span > 0 and limit >= 0 and now >= starts - span)
      if now < ends then
        record[3 * place - 2], record[3 * place - 1], record[3 * place] = starts, ends, used
      end
      record.has_lapsed_usage, usage_at = record.has_lapsed_usage or ends <= now, after
    end
    record.line = value:sub(usage_at)
    assert(record.line == '' or record.line == value:match(EMPTY_LINE, usage_at))
  end
  unsaved[-index] = record
end

--- judge
do
  call = call or read('s', caller)
  assert(record.rule == rule and record.call ~= call)
  local room_at, full = now, nil
  for place = 1, #rule do
    local ends = record[3 * place - 1]
    if record[3 * place] + rule[place].cost > rule[place].limit and ends > room_at then
      room_at, full = ends, place
    end
  end
  room_at = record.cool_until > room_at and record.cool_until or room_at
  if room_at > now then
    found = { reason = 'rate_limited', window = full, retry_at = room_at, look_again_at = room_at }
  end
end

--- take
for place = 1, #rule do
  record[3 * place] = record[3 * place] + rule[place].cost
  record.call, record.is_changed = call, true
end

--- report
-- A refusal must drop such usage too, or a clock that steps back would find it again.
assert(record.is_changed or not record.has_lapsed_usage)
for place = 1, #rule do
  local remaining = rule[place].limit - record[3 * place]
  numbers[count + 1], numbers[count + 2] = remaining > 0 and remaining or 0, record[3 * place - 1]
  count = count + 2
end

--- save
do
  local usages, rule = '', record.rule
  for place, window in ipairs(rule) do
    usages = pack(
      '<c0xddddddd', usages, window.period, window.span, window.limit, window.burst,
      unpack(record, 3 * place - 2, 3 * place)
    )
    keep_until = math.max(keep_until, record[3 * place - 1])
  end
  value = pack(
    '<c3dxdsdHc0c0', FORMAT, keep_until, record.cool_until, record.call, now, #rule,
    usages, record.line
  )
end
