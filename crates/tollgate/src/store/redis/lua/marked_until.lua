-- Gives the instant until which the marker at a key counts, which is the key's expiry.

local meta = require('meta')

local FOREVER = 9e15

return function(key)
  local expiry = redis.call('PEXPIRETIME', key)
  if expiry == -1 then
    return FOREVER
  end
  return math.min((expiry - meta.expiry_origin) * meta.expiry_unit, FOREVER)
end
