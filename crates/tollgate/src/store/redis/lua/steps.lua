-- Carries steps out by the full rules, whose files mirror those of src/rules/ and must give the
-- same answers. Nothing is written until a commit, so a step that fails leaves no trace.

local state = require('state')

-- Once this many spilled rows have been read, the rest of the batch is left for another call.
local ROW_BUDGET = 100

local steps = {}
local pushes = {}

-- The index in KEYS of each record that a step has named since the last commit.
local indexes = {}

-- Gives the gate's own waiters, for its answer.
local function pass_on_wakes()
  local own = ''
  for _, waiter in ipairs(state.wakes) do
    if waiter.gate == state.gate then
      own = own .. waiter.id .. '\0'
    else
      pushes[#pushes + 1] = waiter
    end
  end
  state.wakes = false
  return own
end

local function find_keys(slots, step)
  local width = (#slots - 1) / slots:byte()
  state.slots = slots:sub(2 + step * width, 1 + (step + 1) * width)
  for slot = 1, width do
    local index = state.slots:byte(slot)
    local key = KEYS[index]
    state.keys[slot], indexes[key] = key, index
    if state.values[key] == nil then
      state.values[key] = meta.stored[index] or false
    end
  end
end

-- Decides a step of the group at `group` in ARGV, counting from 0, and says whether more may
-- follow. One that `writes_in_place` has a commit on either side.
function steps.decide(group, step, writes_in_place)
  if writes_in_place and not steps.commit() then
    return false
  end
  local terms = ARGV[group]
  local file, action, gate, at = struct.unpack('xsss', terms)
  find_keys(ARGV[group + 1], step)
  state.gate, state.dead_rows_remain = gate, false
  local answer = require(file)[action](ARGV[group + 2 + step] .. terms:sub(at), 1)
  table.insert(meta.reply, answer .. (state.wakes and pass_on_wakes() or '') .. '\0')
  if writes_in_place then
    steps.commit()
  end
  return state.rows_read <= ROW_BUDGET
end

-- Says whether it could.
function steps.commit()
  if meta.missing or meta.committed == #meta.reply then
    return not meta.missing
  end
  state.save()
  -- The fast path may be next.
  for key, value in pairs(state.values) do
    meta.stored[indexes[key] or 0], state.values[key] = value, nil
  end
  for _, waiter in ipairs(pushes) do
    -- A user who may not publish still has the poll.
    redis.pcall('PUBLISH', 'tollgate:wake:' .. waiter.gate, waiter.id)
  end
  pushes = {}
  meta.committed, meta.committed_fence = #meta.reply, meta.last_fence
  return true
end

return steps
