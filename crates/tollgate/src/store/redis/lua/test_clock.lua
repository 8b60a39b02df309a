-- Replaces clock.lua in tests on the manual clock, whose time is the last argument.
--
-- Expiries are set so far ahead that Redis drops nothing, and read back to the microsecond.

return tonumber(table.remove(ARGV)), function(instant)
  return string.format('%d', math.ceil(instant) + 5e12)
end
