-- The short cut for a period or an exclusive lock that nobody has. It is written as a sole lease
-- (see cell.lua), and freed as one.

local clock = require('clock')
local meta = require('meta')
local run = require('run')

local call, pack, unpack, steps = redis.call, struct.pack, struct.unpack, ARGV
local now, FORMAT, SOLE_LEASE = clock.now, meta.FORMAT, meta.SOLE_LEASE

-- A record's header and the byte after it.
local HEAD, HEAD_BYTES = '<c3dB', 12

local function room(rule, _, value)
  return (value or rule.is_stale) and 0 or 1
end

local function take(rule, key, _, step)
  local head, fence = rule.head, rule.fence
  if not head then
    head = pack(HEAD, FORMAT, rule.expires, SOLE_LEASE)
    rule.head, rule.expiry = head, clock.expiry(rule.expires)
  end
  call('SET', key, pack('<c0c0dd', head, steps[step], now, fence), 'PXAT', rule.expiry)
  rule.fence = fence + rule.fence_stride
end

local function holds(_, _, value, step)
  if not value or value:find(steps[step], HEAD_BYTES + 1, true) ~= HEAD_BYTES + 1 then
    return 0
  end
  local format, expires, form = unpack(HEAD, value)
  return format == FORMAT and form == SOLE_LEASE and expires > now and 1 or 0
end

local function free(_, key, _, _, _, gone)
  gone[#gone + 1] = key
end

local function mark(rule, count)
  local first, expiry = run.key(rule.marker), clock.expiry(rule.marked_until)
  for index = first, first + count - 1 do
    call('SET', KEYS[index], meta.DONE, 'PXAT', expiry)
  end
end

-- Only a period has a `marker`.
local function read(terms, at, marker)
  local ttl, is_pinned, after = unpack('<xdxB', terms, at)
  local rule = {
    room = room, take = take, holds = holds, free = free, key = 0, is_own = false,
    expires = now + ttl, head = false, expiry = false,
    is_lock = marker == 0, fence = 0, fence_stride = 0,
  }
  if marker > 0 then
    local starts, ends, retain
    starts, ends, retain, after = unpack('<ddd', terms, after)
    rule.is_stale = is_pinned == 0 and (now < starts or now >= ends)
    rule.mark, rule.marker, rule.marked_until = mark, marker, (now > ends and now or ends) + retain
  end
  return rule, after
end

return { read = read }
