-- An exclusive lock that is free, or is one lease and nothing else. See cell.lua for that form.

local meta = require('meta')
local values = require('values')

local now, stored, changed = meta.now, values.of, values.changed

-- Gives the expiry, call, owner and label.
local function lease_of(key)
  local format, expires, form, call, owner, label = struct.unpack('<c3dBsssdd', stored[key])
  assert(format == meta.FORMAT and form == meta.SOLE_LEASE and expires > now)
  return expires, call, owner, label
end

local function judge(rule, call, caller)
  if stored[rule.key] then
    local expires, holder, owner, label = lease_of(rule.key)
    assert(holder ~= call and owner ~= struct.unpack('s', caller, #call + 2))
    return { reason = rule.reason, holder = label, look_again_at = expires }
  end
end

-- Gives the packed fence of a lock.
local function take(rule, _, caller)
  local key, fence = rule.key, rule.marker == 0 and meta.next_fence()
  stored[key], changed[key] =
    struct.pack('<c3dBc0dd', meta.FORMAT, rule.expires, meta.SOLE_LEASE, caller, now, fence or 0),
    rule.expires
  return fence and struct.pack('<d', fence)
end

local function hold(rule, call)
  local _, holder = lease_of(rule.key)
  assert(holder == call)
end

local function free(rule)
  stored[rule.key], changed[rule.key] = false, 0
end

return function(terms, at, marker)
  local ttl, after = struct.unpack('<dxx', terms, at)
  return {
    judge = judge, take = take, hold = hold, free = free, key = '', slot = 0, waits = false,
    expires = now + ttl, marker = marker, reason = 'lock_held',
  }, after
end
