-- Gives the server's time in microseconds, and a function from an instant to the argument of PXAT.

local time = redis.pcall('TIME')
if time.err then
  error({ err = 'NOTIME ' .. time.err })
end

return time[1] * 1000000 + time[2], function(instant)
  return string.format('%d', math.ceil(instant / 1000))
end
