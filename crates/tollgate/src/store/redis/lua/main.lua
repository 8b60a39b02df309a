-- Carries out a batch of one namespace's steps, in order and all at one instant.
--
-- A script's top level runs anew at each call, so a file is required only once a step needs it.
--
-- KEYS are the namespace's meta key, the records of each run of steps, a key that never exists, and
-- those that the steps lead to. ARGV is the keys' prefix, whether to write even if nothing changes,
-- and then the runs, as run.lua reads them.

local meta = require('meta')
local run = require('run')

-- After fewer steps than this, the short cut is not worth reading the run's records again for.
local SHORTEST_STREAK = 4

local reply = { struct.pack('<d', require('clock').now) }
local committed = 1
local steps

-- Says whether it could, which it cannot once a step has lacked a key.
local function commit()
  if steps and not steps.commit(reply) then
    return false
  end
  committed = #reply
  return true
end

-- Such a step writes as it goes, so it has a commit on either side.
local function carry_out_in_place()
  if not commit() then
    return false
  end
  run.read()
  steps = require('steps')
  local has_time = steps.decide(1)
  return commit() and has_time
end

-- Says whether the call has time for more.
local function carry_out_run()
  if run.is_in_place then
    return carry_out_in_place()
  end
  local streak = 0
  local tries_shortcut = run.has_shortcut and commit()
  run.read()
  if tries_shortcut then
    streak = require('shortcut')[run.action](reply)
    committed = #reply
    if run.left == 0 then
      return true
    elseif streak > 0 then
      run.read()
    end
  end
  steps = require('steps')
  return steps.decide(streak >= SHORTEST_STREAK and 1 or run.left)
end

local function carry_out()
  local has_time = true
  while has_time and (run.left > 0 or run.open_next()) do
    has_time = carry_out_run()
  end
  commit()
end

local is_done, problem = pcall(carry_out)
local missing = steps and steps.put_off()
meta.save()
if missing then
  return { table.concat(reply, '', 1, committed), missing }
end
-- Redis keeps the writes of a script that fails, so the steps before a failure are answered. The
-- rest are left for another call, which meets the failure first.
if is_done or committed > 1 then
  return table.concat(reply, '', 1, committed)
end
return meta.unreadable or error(problem, 0)
