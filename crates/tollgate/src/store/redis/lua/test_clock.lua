-- Replaces clock.lua in tests on the manual clock, whose time is the last argument.
--
-- Expiries are set so far ahead that Redis drops nothing, and read back to the microsecond.

return tonumber(table.remove(ARGV)), 1, 5e12
