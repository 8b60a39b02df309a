-- The keys that only a record can tell of: those of its spilled sets, and its waiters' presences.
--
-- Some hosts refuse any key that is not in KEYS. A step that lacks one asks for it, and goes on
-- only to find out what else it lacks. Nothing of it is written, and the gate calls again.

local prefix = ARGV[1]

local is_declared, is_asked_for = {}, {}

-- They come last, after the key that never exists.
local absent = prefix .. 'meta:absent'
for index = #KEYS, 1, -1 do
  if KEYS[index] == absent then
    break
  end
  is_declared[KEYS[index]] = true
end

local declared = {}

function declared.has(key)
  return is_declared[key]
end

-- Says whether that was needed.
function declared.ask_for(record, key)
  if is_declared[key] or is_asked_for[key] then
    return false
  end
  is_asked_for[key] = true
  meta.missing = meta.missing or {}
  table.insert(meta.missing, record)
  table.insert(meta.missing, key)
  return true
end

-- The keys of a set's rows and of their ranks.
function declared.spill_keys(record, name)
  local suffix = name .. ':' .. record:sub(#prefix + 1)
  return prefix .. 'rows:' .. suffix, prefix .. 'ranks:' .. suffix
end

function declared.has_spill(record, name)
  local rows_key, ranks_key = declared.spill_keys(record, name)
  return is_declared[rows_key] and is_declared[ranks_key]
end

-- Says whether the set's keys may be used, and asks for them if not.
function declared.ask_for_spill(record, name)
  local rows_key, ranks_key = declared.spill_keys(record, name)
  if is_declared[rows_key] and is_declared[ranks_key] then
    return true
  end
  declared.ask_for(record, rows_key)
  declared.ask_for(record, ranks_key)
  return false
end

return declared
