-- A cell's sets of rows, each with an `id` and a `rank`.
--
-- A small set is an unsorted list inside the cell's record; spill.lua takes over a larger one.
-- Rows are shared, not copied, so whoever changes one must put it.

local rows = {}

-- Lua's own comparison of strings follows the server's locale.
function rows.precedes(rank, id, other_rank, other_id)
  if rank ~= other_rank then
    return rank < other_rank
  end
  for index = 1, #other_id do
    local byte, other_byte = id:byte(index), other_id:byte(index)
    if byte ~= other_byte then
      return not byte or byte < other_byte
    end
  end
  return false
end

function rows.find(cell, tag, id)
  local set = cell[tag]
  if not set then
    return nil
  elseif set.is_spilled then
    return set:find(id)
  end
  for index = 1, #set do
    if set[index].id == id then
      return set[index]
    end
  end
end

-- In the order of rank, then of the id's bytes.
function rows.first(cell, tag, limit)
  local set = cell[tag] or {}
  if set.is_spilled then
    set = set:front(limit)
  end
  local first, precedes = {}, rows.precedes
  for index = 1, #set do
    local row, place = set[index], #first + 1
    while place > 1 and precedes(row.rank, row.id, first[place - 1].rank, first[place - 1].id) do
      first[place] = first[place - 1]
      place = place - 1
    end
    first[place] = row
    first[limit + 1] = nil
  end
  return first
end

function rows.put(cell, tag, row)
  local set = cell[tag]
  if not set then
    cell[tag] = { row }
  elseif set.is_spilled then
    set:change(row.id, row)
  else
    local place = 1
    while set[place] and set[place].id ~= row.id do
      place = place + 1
    end
    set[place] = row
  end
end

function rows.remove(cell, tag, id)
  local set = cell[tag]
  if set.is_spilled then
    return set:change(id, false)
  end
  for index = 1, #set do
    if set[index].id == id then
      return table.remove(set, index)
    end
  end
end

function rows.clear(cell, tag)
  if cell[tag] and cell[tag].is_spilled then
    cell[tag]:drop()
  end
  cell[tag] = nil
end

return rows
