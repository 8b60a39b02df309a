-- The server's time, in microseconds, and a key's expiry, in milliseconds.

local time = redis.call('TIME')

return {
  now = time[1] * 1000000 + time[2],
  ticks_per_expiry_unit = 1000,
  expiry_origin = 0,
}
