-- What the full rules share while they decide a step.

local meta = require('meta')
local values = require('values')

local state = {
  FORMAT = meta.FORMAT,
  FOREVER = 9e15,
  now = meta.now,
  expiry = require('clock').expiry,
  next_fence = meta.next_fence,
  values = values.of,
  -- The step's keys by slot, and the bytes that they were found by.
  keys = {},
  slots = '',
  gate = '',
  wakes = false,
  -- A page of dead rows was dropped and more may follow, so a refusal cannot be trusted.
  untidy = false,
  rows_read = 0,
  -- cell.lua and spill.lua put a function here, if they are required.
  save_cells = false,
  save_spills = false,
}

-- Gives the instant until which a record counts, and where its body starts.
function state.header(key, value)
  if #value >= 11 then
    local format, keep_until, at = struct.unpack('<c3d', value)
    if format == meta.FORMAT then
      return keep_until, at
    end
  end
  require('unreadable')(key, value)
end

return state
