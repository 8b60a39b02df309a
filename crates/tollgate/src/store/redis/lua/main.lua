-- Carries out a batch of one namespace's steps, all at one instant.
--
-- The other files mirror those of src/rules/, which say what each rule means, and must give the
-- same answers. A script's top level runs anew at each call, so a file is required only once a
-- step needs it.
--
-- KEYS are the namespace's meta key, then the records that the steps name by index. ARGV is the
-- keys' prefix, whether to write even if nothing changes, and then one packed string a step.

local shortcut = require('shortcut')
local state = require('state')

-- Once this many spilled rows have been read, the rest of the batch is left for another call.
local ROW_BUDGET = 100

local reply = { struct.pack('<d', state.now) }
local pushes = {}

local function decide()
  state.load()
  for index = 3, #ARGV do
    local step = ARGV[index]
    local file, action, gate, at = struct.unpack('sss', step)
    state.gate, state.untidy = gate, false
    local quick = shortcut[action]
    reply[#reply + 1] = quick and quick(step, at) or require(file)[action](step, at)

    if state.wakes then
      for _, waiter in ipairs(state.wakes) do
        if waiter.gate == gate then
          reply[#reply + 1] = waiter.id .. '\0'
        else
          pushes[#pushes + 1] = waiter
        end
      end
      state.wakes = false
    end
    reply[#reply + 1] = '\0'
    if state.rows_read > ROW_BUDGET then
      return
    end
  end
end

-- Redis keeps the writes of a script that fails, so none is made until every step is decided.
local is_decided, problem = pcall(decide)
if not is_decided then
  return state.unreadable or error(problem, 0)
end
state.commit()

for index = 1, #pushes do
  -- A user who may not publish still has the poll.
  redis.pcall('PUBLISH', 'tollgate:wake:' .. pushes[index].gate, pushes[index].id)
end
return table.concat(reply)
