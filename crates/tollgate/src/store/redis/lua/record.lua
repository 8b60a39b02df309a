-- Records that own no rows: receipts, presences, tickets' endings and periods' markers.

local state = require('state')

local now, values, changed = state.now, state.values, state.changed
local record = {}

-- Far longer than a gate resends for, or a network holds a request back.
local RECEIPT_LIFE = 300e6

-- Gives a live record's value, where its body starts, and until when it counts.
function record.get(key)
  local value = values[key]
  if value == nil then
    value = redis.call('GET', key)
    values[key] = value
  end
  if value then
    local keep_until, at = state.header(key, value)
    if keep_until > now then
      return value, at, keep_until
    end
  end
end

function record.put(key, body, keep_until)
  values[key] = struct.pack('<c3dc0', FORMAT, keep_until, body)
  changed[key] = keep_until
end

function record.remove(key)
  values[key], changed[key] = false, 0
end

-- Until when a marker counts, or 0.
function record.marked_until(key)
  local value = values[key]
  if not value then
    return 0
  elseif value ~= DONE then
    require('unreadable')(key)
  elseif changed[key] then
    return changed[key]
  end
  return require('marked_until')(key)
end

function record.mark(key, keep_until)
  if values[key] and values[key] ~= DONE then
    require('unreadable')(key)
  end
  values[key], changed[key] = DONE, keep_until
end

-- How far a call has come: 0 and when it was granted, or how it ended and 1 if it was still held.
function record.stage(receipt)
  local value, at = record.get(receipt)
  if value then
    local stage, detail = struct.unpack('<dd', value, at)
    return stage, detail
  end
end

function record.set_stage(receipt, stage, detail)
  record.put(receipt, struct.pack('<dd', stage, detail), now + RECEIPT_LIFE)
end

-- Runs `effect` unless it has run under this receipt, and gives its first two numbers either way.
function record.once(receipt, effect)
  local value, at = record.get(receipt)
  if not value then
    local first, second = effect()
    value, at = struct.pack('<dd', first or 0, second or 0), 1
    record.put(receipt, value, now + RECEIPT_LIFE)
  end
  local first, second = struct.unpack('<dd', value, at)
  return first, second
end

-- As `once`, but each repeat makes the receipt last anew.
function record.once_while_repeated(receipt, effect)
  local first, second = record.once(receipt, effect)
  record.put(receipt, struct.pack('<dd', first, second), now + RECEIPT_LIFE)
  return first, second
end

return record
