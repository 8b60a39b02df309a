-- A once that is free, running or done, with no pause and no line. once.lua has its layout.

--- read
do
  rule = { kind = kind, slot = 0, waits = false, index = 0, LAYOUT = '<c3dxsdsI4c0ssddd' }
  rule.ttl, rule.retain, rule.fingerprint, rule.result, at = read('<dxdsI4c0', terms, at)
end

--- open
call = call or read('s', caller)
if value then
  local format, keep_until, running_print, done_until, done_print, result, runner, label,
    _, expires, paused_until, after = read(rule.LAYOUT, value)
  assert(format == FORMAT and keep_until > now and paused_until == 0 and after > #value)
  assert((done_until == 0) == (runner ~= '') and (runner == call) == (ending ~= nil))
  record = done_until > 0 and { fingerprint = done_print, result = result }
    or { fingerprint = running_print, label = label, expires = expires }
end

--- judge
if record then
  local own, other = rule.fingerprint, record.fingerprint
  if own ~= other and own ~= '' and other ~= '' then
    found = { reason = 'fingerprint_mismatch', is_final = true }
  elseif record.result then
    found = { reason = 'once_done', is_final = true, result = record.result }
  else
    found = { reason = 'once_running', holder = record.label, look_again_at = record.expires }
  end
end

--- take
do
  local expires, _, _, label = now + rule.ttl, read('sss', caller)
  stored[index] =
    pack(rule.LAYOUT, FORMAT, expires, rule.fingerprint, 0, '', 0, '', call, label, now, expires, 0)
  redis_call('SET', keys[index], stored[index], 'PXAT', meta.expiry(expires))
end

--- hold
assert(value)

--- free
if ending == 'success' then
  local done_until, fingerprint, result = now + rule.retain, rule.fingerprint, rule.result
  stored[index] = pack(
    rule.LAYOUT, FORMAT, done_until, fingerprint, done_until, fingerprint, #result, result,
    '', '', 0, 0, 0
  )
  redis_call('SET', keys[index], stored[index], 'PXAT', meta.expiry(done_until))
else
  stored[index], unsaved[#unsaved + 1] = false, keys[index]
end
