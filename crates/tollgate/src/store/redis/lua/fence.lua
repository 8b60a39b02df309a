-- Writes the meta key if a fence has been taken, or if the call must write something.

-- The last fence is kept for this long, so fences rise through any smaller step of the clock.
local LIFE = 7 * 86400e6

local fence, stored = meta.committed_fence, meta.stored[1]
if fence > (stored and struct.unpack('<d', stored, 12) or 0) or ARGV[2]:byte(4) == 1 then
  local keep_until = (fence < meta.now and meta.now or fence) + LIFE
  local value = struct.pack('<c3dd', FORMAT, keep_until, fence)
  redis.call('SET', KEYS[1], value, 'PXAT', meta.expiry(keep_until))
end
