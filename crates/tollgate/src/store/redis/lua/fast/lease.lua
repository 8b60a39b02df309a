-- An exclusive lock or a period that is free, or is one lease and nothing else. See cell.lua.

--- read
do
  local ttl, is_pinned, after = read('<dxB', terms, at)
  rule = {
    kind = kind, slot = 0, waits = false, index = 0, marker_slot = marker_slot,
    head = not ending and pack('<c3dB', FORMAT, now + ttl, SOLE_LEASE),
    expiry = not ending and meta.expiry(now + ttl),
  }
  at = after
  if kind == 'period' then
    local starts, ends, retain
    starts, ends, retain, at = read('<ddd', terms, at)
    assert(ending or is_pinned == 1 or (starts <= now and now < ends))
    rule.expiry = rule.expiry or meta.expiry((now > ends and now or ends) + retain)
  end
end

--- judge
do
  if value then
    local format, expires, form, holder, owner, label = read('<c3dBsssdd', value)
    local own_call, own_owner = read('ss', caller)
    assert(format == FORMAT and form == SOLE_LEASE and expires > now)
    assert(holder ~= own_call and owner ~= own_owner)
    local reason = kind == 'lock' and 'lock_held' or 'period_running'
    found = { reason = reason, holder = label, look_again_at = expires }
  end
  local marker = kind == 'period' and byte(slots, before_slots + rule.marker_slot)
  if marker and stored[marker] then
    assert(stored[marker] == DONE and require('marked_until')(keys[marker]) > now)
    found = { reason = 'period_done', is_final = true }
  end
end

--- take
do
  local fence = 0
  if kind == 'lock' then
    fence = meta.last_fence < now and now or meta.last_fence + 1
    count = count + 1
    meta.last_fence, numbers[count] = fence, fence
  end
  stored[index] = pack('<c0c0dd', rule.head, caller, now, fence)
  redis_call('SET', keys[index], stored[index], 'PXAT', rule.expiry)
end

--- hold
do
  local format, expires, form, call_at = read('<c3dB', value)
  assert(format == FORMAT and form == SOLE_LEASE and expires > now)
  assert(value:find(caller, call_at, true) == call_at)
  assert(kind == 'lock' or not stored[byte(slots, before_slots + rule.marker_slot)])
end

--- free
do
  stored[index], unsaved[#unsaved + 1] = false, keys[index]
  if kind == 'period' and ending == 'success' then
    local marker = byte(slots, before_slots + rule.marker_slot)
    stored[marker] = DONE
    redis_call('SET', keys[marker], DONE, 'PXAT', rule.expiry)
  end
end
