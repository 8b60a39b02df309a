-- Gives the instant until which the marker at a key counts, which is the key's expiry.

-- The clock's expiry for an instant is a straight line, so two points give the way back.
local at_epoch = tonumber(meta.expiry(0))
local unit = 1e6 / (meta.expiry(1e6) - at_epoch)

return function(key)
  local expiry = redis.call('PEXPIRETIME', key)
  return expiry == -1 and FOREVER or math.min((expiry - at_epoch) * unit, FOREVER)
end
