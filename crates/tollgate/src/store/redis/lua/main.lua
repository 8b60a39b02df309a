-- Carries out a batch of one namespace's steps, in order and all at one instant.
--
-- A script's top level runs anew at each call, so a file is required only once a step needs it.
--
-- KEYS are the namespace's meta key, the steps' records, a key that never exists, and any others.
-- ARGV is the keys' prefix, what values.lua reads, and then three strings for each step:
--   its terms, which name each key by a slot, or nothing if they are those of the step before;
--   its slots, as a byte for each that is the key's index in KEYS;
--   its caller.

-- The first byte of a step's terms. The other way is by the full rules alone.
local FAST, IN_PLACE = 1, 2

-- After as many like steps in a row that the fast path has declined, their key is a crowded one.
local MOST_DECLINED = 2

local meta = require('meta')
local reply, committed = { struct.pack('<d', meta.now) }, 1

-- The fast path or the full rules, whichever has decided the steps since the last commit.
local decider

-- Says whether it could, which it cannot once a step has lacked a key.
local function commit()
  if decider and not decider.commit() then
    return false
  end
  decider, committed = nil, #reply
  return true
end

local function carry_out()
  local terms, way, declined
  for at = 3, #ARGV, 3 do
    if ARGV[at] ~= '' then
      terms, way, declined = ARGV[at], ARGV[at]:byte(), 0
    end
    local answer
    local fast = way == FAST and declined < MOST_DECLINED and require('fast')
    if fast and (decider == fast or commit()) then
      decider, answer = fast, fast.decide(terms, ARGV[at + 1], ARGV[at + 2])
      declined = answer and 0 or declined + 1
    end
    if answer then
      reply[#reply + 1] = answer
    else
      local steps = require('steps')
      -- A step that writes as it goes has a commit on either side.
      if (decider ~= steps or way == IN_PLACE) and not commit() then
        return
      end
      decider, reply[#reply + 1] = steps, steps.decide(terms, ARGV[at + 1], ARGV[at + 2])
      if way == IN_PLACE then
        commit()
      end
      if not steps.has_time() then
        break
      end
    end
  end
  commit()
end

local is_done, problem = pcall(carry_out)
local answers = table.concat(reply, '', 1, committed)
if meta.missing then
  return { answers, meta.missing }
end
-- Redis keeps the writes of a script that fails, so the steps before a failure are answered. The
-- rest are left for another call, which meets the failure first.
if is_done or committed > 1 then
  return answers
end
return meta.unreadable or error(problem, 0)
