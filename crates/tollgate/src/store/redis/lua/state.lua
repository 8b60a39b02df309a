-- The records as the full rules see them: read once, changed in memory, and written at a commit.

local now, values, changed = meta.now, {}, {}

local state = {
  now = now,
  expiry = meta.expiry,
  -- The step's keys by slot, and a byte for the index of each in KEYS.
  keys = {},
  slots = '',
  -- What each key that has been read holds, or false.
  values = values,
  -- Until when each value that has been changed counts.
  changed = changed,
  gate = '',
  wakes = false,
  -- A page of dead rows was dropped and more may follow, so a refusal cannot be trusted.
  dead_rows_remain = false,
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
  require('unreadable')(key, value)
end

function state.next_fence()
  meta.last_fence = math.max(now, meta.last_fence + 1)
  return meta.last_fence
end

function state.save()
  for key, keep_until in pairs(changed) do
    if values[key] then
      redis.call('SET', key, values[key], 'PXAT', meta.expiry(keep_until))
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
end

return state
