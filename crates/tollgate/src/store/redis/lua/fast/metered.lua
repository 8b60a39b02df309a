-- Any other rate that has no waiter. It is metered as in the full rules.

--- read
rule, at = require('rate.usage').read(terms, at - 1)
rule.kind = kind
assert(not rule.is_stale)

--- open
if not record then
  local rate = require('rate.usage')
  if value then
    local format, keep_until, body_at = read('<c3dx', value)
    assert(format == FORMAT and keep_until > now)
    record, body_at = rate.decode(keys[index], value, body_at)
    record.line = value:sub(body_at)
    assert(record.line == '' or record.line == value:match(EMPTY_LINE, body_at))
    rate.tidy(record)
  end
  record = record or rate.blank(keys[index])
  record.kind, unsaved[-index] = kind, record
end

--- judge
do
  call = call or read('s', caller)
  assert(record.charged_call ~= call)
  local rate = require('rate.usage')
  rate.attach(rule, record)
  local room_at, full = rate.last_room(rule, 0)
  if room_at > now then
    found = { reason = 'rate_limited', window = full, retry_at = room_at, look_again_at = room_at }
  end
end

--- take
require('rate.usage').charge(rule, call)

--- report
-- Only now, since a step that is declined must find the record as it was.
record.is_changed = true
for _, window in ipairs(rule.windows) do
  numbers[count + 1], numbers[count + 2] = require('rate.usage').reading(window.usage, window)
  count = count + 2
end

--- save
do
  local rate = require('rate.usage')
  keep_until = rate.needed_until(record)
  value = keep_until > now
    and pack('<c3dxc0c0', FORMAT, keep_until, rate.encode(record), record.line or '')
end
