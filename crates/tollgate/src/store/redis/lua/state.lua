-- The records as the full rules see them: read once, changed in memory, and written at a commit.

local clock = require('clock')
local meta = require('meta')

local FORMAT = meta.FORMAT

local values, changed = {}, {}

-- The last fence as it was at the last commit, once another has been taken.
local fence_before_step

local state = {
  FORMAT = FORMAT,
  FOREVER = 9e15,
  DONE = meta.DONE,
  now = clock.now,
  expiry = clock.expiry,
  give_up = meta.give_up,
  -- The step's keys, by slot.
  keys = {},
  -- What each key that has been read holds, or false.
  values = values,
  -- Until when each value that has been changed counts.
  changed = changed,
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
    if format == FORMAT then
      return keep_until, at
    end
  end
  state.give_up(key, value)
end

function state.next_fence()
  fence_before_step = fence_before_step or meta.last_fence()
  return meta.take_fences(1)
end

function state.give_fences_back()
  if fence_before_step then
    meta.give_back_after(fence_before_step)
  end
end

-- Writes the changes and forgets everything, since the short cut may write next.
function state.commit()
  fence_before_step = nil
  for key, keep_until in pairs(changed) do
    if values[key] then
      redis.call('SET', key, values[key], 'PXAT', clock.expiry(keep_until))
    else
      redis.call('UNLINK', key)
    end
    changed[key] = nil
  end
  if state.save_cells then
    state.save_cells()
  end
  if state.save_spills then
    state.save_spills()
  end
  for key in pairs(values) do
    values[key] = nil
  end
end

return state
