-- A once that is free, running or done, with no pause and no line. once.lua has its layout.

local meta = require('meta')
local values = require('values')

local now, stored = meta.now, values.of
local SUCCESS, CLAIM = '<c3dBsdsI4c0', '<ssddd'

-- Gives the call that is running, or else '', the fingerprint that counts, and the objection.
local function read(key)
  local value = stored[key]
  local format, keep_until, _, running_print, done_until, done_print, result, at =
    struct.unpack(SUCCESS, value)
  local call, label, _, expires, paused_until, after = struct.unpack(CLAIM, value, at)
  assert(format == meta.FORMAT and keep_until > now and paused_until == 0 and after > #value)
  if done_until == 0 then
    return call, running_print, { reason = 'once_running', holder = label, look_again_at = expires }
  end
  assert(call == '')
  return '', done_print, { reason = 'once_done', is_final = true, result = result }
end

local function write(rule, keep_until, claim, done_until, done_print, result)
  values.changed[rule.key] = keep_until
  stored[rule.key] = struct.pack(
    SUCCESS, meta.FORMAT, keep_until, 0, rule.fingerprint, done_until, done_print, #result, result
  ) .. claim
end

local function judge(rule, call)
  if stored[rule.key] then
    local runner, fingerprint, objection = read(rule.key)
    assert(runner ~= call)
    local matches = fingerprint == rule.fingerprint or fingerprint == '' or rule.fingerprint == ''
    return matches and objection or { reason = 'fingerprint_mismatch', is_final = true }
  end
end

local function take(rule, call, caller)
  local _, _, label = struct.unpack('sss', caller)
  write(rule, rule.expires, struct.pack(CLAIM, call, label, now, rule.expires, 0), 0, '', '')
end

local function hold(rule, call)
  assert(read(rule.key) == call)
end

local function free(rule, _, is_success)
  local done_until, no_claim = now + rule.retain, struct.pack(CLAIM, '', '', 0, 0, 0)
  write(rule, done_until, no_claim, done_until, rule.fingerprint, rule.result)
  stored[rule.key] = is_success and stored[rule.key]
end

return function(terms, at)
  local ttl, retain, fingerprint, result, after = struct.unpack('<dxdsI4c0', terms, at)
  return {
    judge = judge, take = take, hold = hold, free = free, key = '', slot = 0, waits = false,
    expires = now + ttl, retain = retain, fingerprint = fingerprint, result = result,
  }, after
end
