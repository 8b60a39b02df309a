-- A period, whose claim is kept as a lock's sole lease is.

local meta = require('meta')
local values = require('values')

local now, stored = meta.now, values.of

return function(terms, at, marker_slot)
  local rule = require('fast.lock')(terms, at, marker_slot)
  local is_pinned, starts, ends, retain, after = struct.unpack('<Bddd', terms, at + 9)
  local judge, hold, free, marker = rule.judge, rule.hold, rule.free, nil
  rule.reason = 'period_running'

  function rule.judge(_, call, caller, slots)
    assert(is_pinned == 1 or (starts <= now and now < ends))
    local running = judge(rule, call, caller)
    marker = KEYS[slots:byte(marker_slot)]
    local is_done = stored[marker] and require('record').marked_until(marker) > now
    return is_done and { reason = 'period_done', is_final = true } or running
  end

  function rule.hold(_, call, _, slots)
    marker = KEYS[slots:byte(marker_slot)]
    assert(not stored[marker])
    hold(rule, call)
  end

  function rule.free(_, _, is_success)
    free(rule)
    if is_success then
      stored[marker], values.changed[marker] = meta.DONE, (now > ends and now or ends) + retain
    end
  end

  return rule, after
end
