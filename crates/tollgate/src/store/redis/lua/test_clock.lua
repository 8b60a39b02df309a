-- Replaces clock.lua in tests on the manual clock, whose time is the last argument.
--
-- Expiries are set so far ahead that Redis drops nothing, and read back to the microsecond.

local ORIGIN = 5e12

return {
  now = tonumber(table.remove(ARGV)),
  expiry = function(instant)
    return string.format('%d', math.ceil(instant) + ORIGIN)
  end,
  instant = function(expiry)
    return expiry - ORIGIN
  end,
}
