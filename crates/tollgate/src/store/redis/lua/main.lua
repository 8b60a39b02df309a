-- The script's top level, which Redis runs anew at each call. Every function or table that it
-- makes costs about a third of a Redis command, so a file runs only once a step needs it.
--
-- Redis has no `require`. script.rs declares it and `meta`, and defines a `load` that runs a file
-- by name.
-- luacheck: globals require meta

local now, expiry = load('clock')

-- What every file shares. It may also get the keys that are `missing`, or the one that is
-- `unreadable`.
meta = {
  now = now,
  expiry = expiry,
  -- What each record holds, if anything, by its index in KEYS, as of the last commit.
  stored = false,
  has_controls = false,
  -- The time, and then each step's answer. The first `committed` of those are final.
  reply = { struct.pack('<d', now), nil },
  committed = 1,
  -- The last fence to be taken, and the last to be committed.
  last_fence = 0,
  committed_fence = 0,
}

local loaded

function require(file)
  loaded = loaded or {}
  loaded[file] = loaded[file] or load(file)
  return loaded[file]
end

local is_done, problem = pcall(load, 'batch')
if meta.committed > 1 then
  load('fence')
end

local answers = table.concat(meta.reply, '', 1, meta.committed)
if meta.missing then
  return { answers, meta.missing }
end
-- Redis keeps the writes of a script that fails, so the steps before a failure are answered. The
-- rest are left for another call, which meets the failure first.
if is_done or meta.committed > 1 then
  return answers
end
return meta.unreadable or error(problem, 0)
