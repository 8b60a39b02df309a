-- What the call's keys hold: read all at once, changed in memory, and written at a commit.

local meta = require('meta')

local call, keys, expiry = redis.call, KEYS, require('clock').expiry

-- The last fence is kept for this long, so fences rise through any smaller step of the clock.
local FENCE_LIFE = 7 * 86400e6

-- Each key's value or false, and until when those that have been changed are kept.
local values, changed = {}, {}

-- The index in KEYS of the last record, and of the controls or else 0.
local last_record, controls, must_write = ARGV[2]:byte(1, 3)

-- MGET takes a key of another type for a missing one, so those are looked for again.
local stored, unseen = call('MGET', unpack(keys, 1, last_record)), { keys[controls] }
for index = 1, last_record do
  values[keys[index]] = stored[index]
  if not stored[index] then
    unseen[#unseen + 1] = keys[index]
  end
end
local others = unseen[1] and call('EXISTS', unpack(unseen)) or 0
if others > 0 then
  meta.has_controls = controls > 0 and call('EXISTS', keys[controls]) == 1
  for index = 1, others > (meta.has_controls and 1 or 0) and last_record or 0 do
    if not stored[index] and call('EXISTS', keys[index]) == 1 then
      require('unreadable')(keys[index])
    end
  end
end

if stored[1] then
  if #stored[1] ~= 19 or stored[1]:sub(1, 3) ~= meta.FORMAT then
    require('unreadable')(keys[1], stored[1])
  end
  meta.last_fence = struct.unpack('<d', stored[1], 12)
end
local saved_fence = must_write == 0 and meta.last_fence

local function save()
  local fence, gone = meta.last_fence, {}
  if fence ~= saved_fence then
    local keep_until = (fence < meta.now and meta.now or fence) + FENCE_LIFE
    local value = struct.pack('<c3dd', meta.FORMAT, keep_until, fence)
    call('SET', keys[1], value, 'PXAT', expiry(keep_until))
    saved_fence = fence
  end
  for key, keep_until in pairs(changed) do
    if values[key] then
      call('SET', key, values[key], 'PXAT', expiry(keep_until))
    else
      gone[#gone + 1] = key
    end
    changed[key] = nil
  end
  if gone[1] then
    call('UNLINK', unpack(gone))
  end
end

return { of = values, changed = changed, save = save }
