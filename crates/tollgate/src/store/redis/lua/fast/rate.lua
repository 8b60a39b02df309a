-- A rate that has no waiter. Its usage is metered as in the full rules, by any algorithm.

local meta = require('meta')
local rate = require('rate.usage')
local values = require('values')

local now, stored = meta.now, values.of

local function save(cell)
  local key, keep_until = cell.key, rate.needed_until(cell)
  local value = keep_until > now
    and struct.pack('<c3dxc0c0', meta.FORMAT, keep_until, rate.encode(cell), cell.empty_line)
  if value ~= stored[key] then
    stored[key], values.changed[key] = value, keep_until
  end
end

local function open(key)
  local value, cell = stored[key]
  if value then
    local format, keep_until, at = struct.unpack('<c3dx', value)
    assert(format == meta.FORMAT and keep_until > now)
    cell, at = rate.decode(key, value, at)
    cell.empty_line = value:sub(at)
    assert(at > #value or cell.empty_line == value:match(meta.EMPTY_LINE, at))
    rate.tidy(cell)
  else
    cell = rate.blank(key)
    cell.empty_line = ''
  end
  cell.save = save
  return cell
end

local function judge(rule, call)
  local cell = rule.opened[rule.key] or open(rule.key)
  rule.opened[rule.key] = cell
  assert(cell.charged_call ~= call)
  rate.attach(rule, cell)
  local room_at, window = rate.last_room(rule, 0)
  if room_at > now then
    return { reason = 'rate_limited', window = window, retry_at = room_at, look_again_at = room_at }
  end
end

return function(terms, at, _, opened)
  local rule, after = rate.read(terms, at - 1)
  assert(not rule.is_stale)
  rule.judge, rule.take, rule.read_windows = judge, rate.charge, rate.read_windows
  rule.opened = opened
  return rule, after
end
