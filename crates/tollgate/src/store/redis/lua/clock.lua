-- Gives the server's time in microseconds, how many of those a key's expiry counts in, and its
-- value at the epoch.

local time = redis.pcall('TIME')
if time.err then
  error({ err = 'NOTIME ' .. time.err })
end

return time[1] * 1000000 + time[2], 1000, 0
