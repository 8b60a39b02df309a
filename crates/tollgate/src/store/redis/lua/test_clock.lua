-- Replaces clock.lua in tests on the manual clock, whose time is the last argument.
--
-- Expiries are set so far ahead that Redis drops nothing, and read back to the microsecond.

return {
  now = tonumber(table.remove(ARGV)),
  ticks_per_expiry_unit = 1,
  expiry_origin = 5e12,
}
