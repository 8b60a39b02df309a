-- The commonest admissions and finishes, done on records as they are stored, with no cells.
--
-- It only ever says yes. At anything unusual (a line, an expired lease, a resend, a full limit) it
-- changes nothing and gives nothing, and the full rules judge the step.
--
-- A lock or period that nobody has is written as a sole lease (see cell.lua), and freed as one.

local state = require('state')

local keys, pack, unpack = KEYS, struct.pack, struct.unpack
local now, values, changed, cells = state.now, state.values, state.changed, state.cells
local FORMAT, SOLE_LEASE = state.FORMAT, state.SOLE_LEASE

-- A batch's steps mostly share their guard, so each rule's terms are read once.
local by_terms = {}

-- What a step will write if all of its rules agree: a key, a value and an instant for each.
local staged = { false, false, false }

local function read(terms)
  local file, at = unpack('s', terms)
  local rule
  if file == 'lock' or file == 'period' then
    local ttl, flag, after = unpack('<xdxB', terms, at)
    rule = { expires = now + ttl, head = pack('<c3dB', FORMAT, now + ttl, SOLE_LEASE) }
    if file == 'lock' then
      rule = flag == 0 and rule
    else
      local starts, ends, retain = unpack('<ddd', terms, after)
      rule.is_stale = flag == 0 and (now < starts or now >= ends)
      rule.marked_until = (now > ends and now or ends) + retain
      rule.tail = pack('<dd', now, 0)
    end
  elseif file == 'semaphore' or file == 'rate' then
    rule = require('shortcut.' .. file).read(terms, at)
  end
  by_terms[terms] = rule
  return rule
end

local function apply(count)
  for index = 1, count, 3 do
    local key = staged[index]
    values[key], changed[key] = staged[index + 1], staged[index + 2]
  end
  if state.staged_rows then
    require('shortcut.semaphore').apply_rows()
  end
end

local function admit(step, at)
  local receipt, who, _, _, check, remember, rule_at = unpack('<HHc0dBBB', step, at)
  if check == 1 or values[keys[receipt]] then
    return nil
  end
  local count, fence, fences, readings = 0, state.last_fence, '', ''
  state.staged_rows = false
  while rule_at <= #step do
    local key, marker, terms, value, keep_until
    key, marker, terms, rule_at = unpack('<HHHc0', step, rule_at)
    key = keys[key]
    local rule = by_terms[terms] or read(terms)
    if not rule or rule.is_stale or cells[key] then
      return nil
    elseif not rule.head then
      value, keep_until, readings = rule.admit(rule, key, who, readings)
    elseif values[key] or values[keys[marker]] then
      return nil
    elseif rule.tail then
      value, keep_until = rule.head .. who .. rule.tail, rule.expires
    else
      fence = fence < now and now or fence + 1
      fences = pack('<c0d', fences, fence)
      value, keep_until = rule.head .. who .. pack('<dd', now, fence), rule.expires
    end
    if not value then
      return nil
    end
    staged[count + 1], staged[count + 2], staged[count + 3] = key, value, keep_until
    count = count + 3
    -- A grant that holds a lease needs no receipt.
    remember = rule.expires and 0 or remember
  end
  if remember == 1 then
    return nil
  end
  apply(count)
  state.last_fence = fence
  return pack('<c1dHc0Hc0', 'G', now, #fences / 8, fences, #readings / 16, readings)
end

local function is_sole_lease_of(value, call)
  if value and #value > 30 and value:byte(12) == SOLE_LEASE then
    local format, expires, holder = unpack('<c3dxs', value)
    return format == FORMAT and expires > now and holder == call
  end
end

local function finish(step, at)
  local call, ending, _, _, receipt, rule_at = unpack('<ssHdH', step, at)
  if ending == 'pause' or receipt > 0 then
    return nil
  end
  local count = 0
  state.staged_rows = false
  while rule_at <= #step do
    local key, marker, terms
    key, marker, terms, rule_at = unpack('<HHHc0', step, rule_at)
    key, marker = keys[key], keys[marker]
    local rule, value, keep_until = by_terms[terms] or read(terms), false, 0
    if not rule or cells[key] or values[marker] then
      return nil
    elseif rule.finish then
      value, keep_until = rule.finish(key, call)
    elseif not (rule.head and is_sole_lease_of(values[key], call)) then
      return nil
    elseif marker and ending == 'success' then
      staged[count + 1], staged[count + 2] = marker, state.DONE
      staged[count + 3] = rule.marked_until
      count = count + 3
    end
    if not keep_until then
      return nil
    end
    staged[count + 1], staged[count + 2], staged[count + 3] = key, value, keep_until
    count = count + 3
  end
  apply(count)
  return 'Y'
end

return { admit = admit, finish = finish }
