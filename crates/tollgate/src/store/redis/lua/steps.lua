-- Carries steps out by the full rules, whose files mirror those of src/rules/ and must give the
-- same answers. Nothing is written until a commit, so a step that fails leaves no trace.

local meta = require('meta')
local state = require('state')

-- Once this many spilled rows have been read, the rest of the batch is left for another call.
local ROW_BUDGET = 100

local steps = {}
local pushes = {}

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

function steps.decide(terms, slots, caller)
  local file, action, gate, at = struct.unpack('xsss', terms)
  for slot = 1, #slots do
    state.keys[slot] = KEYS[slots:byte(slot)]
  end
  state.slots, state.gate, state.untidy = slots, gate, false
  local answer = require(file)[action](caller .. terms:sub(at), 1)
  return answer .. (state.wakes and pass_on_wakes() or '') .. '\0'
end

function steps.has_time()
  return state.rows_read <= ROW_BUDGET
end

-- Says whether it could.
function steps.commit()
  if meta.missing then
    return false
  end
  require('values').save()
  if state.save_cells then
    state.save_cells()
  end
  if state.save_spills then
    state.save_spills()
  end
  for _, waiter in ipairs(pushes) do
    -- A user who may not publish still has the poll.
    redis.pcall('PUBLISH', 'tollgate:wake:' .. waiter.gate, waiter.id)
  end
  pushes = {}
  return true
end

return steps
