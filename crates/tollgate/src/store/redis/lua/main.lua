-- The script's top level, which Redis runs anew at each call. Every function or table that it
-- makes costs about a third of a Redis command, so a file runs only once a step needs it.
--
-- Redis has no `require`. script.rs declares it, and defines a `load` that runs a file by name.
-- luacheck: globals require

-- The last fence is kept for this long, so fences rise through any smaller step of the clock.
local FENCE_LIFE = 7 * 86400e6

local now, expiry_unit, expiry_origin = load('clock')

-- What every file shares, as `require('meta')`.
local meta = {
  now = now, expiry_unit = expiry_unit, expiry_origin = expiry_origin,
  -- The argument of PXAT for an instant.
  expiry = function(instant)
    return string.format('%d', math.ceil(instant / expiry_unit) + expiry_origin)
  end,
  -- Every record begins with 'tg', the format's number and the instant until which it counts. That
  -- instant decides; a key's expiry only cleans up.
  FORMAT = 'tg\1',
  -- A cell's record that is one lease and nothing else has this byte after its header.
  SOLE_LEASE = 1,
  -- A marker is exactly this, so its key's expiry is all that says how long it counts.
  DONE = '1',
  -- A set with more rows than this spills out of its record, into keys of its own.
  MOST_INLINE_ROWS = 8,
  -- Redis frees an expired key in one go, however large. So those keys and their record outlast
  -- their use, which lets the next step UNLINK them.
  SPILL_GRACE = 60e6,
  -- What each record holds, if anything, by its index in KEYS, as of the last commit.
  stored = false,
  has_controls = false,
  -- The time, and then each step's answer. The first `committed` of those are final.
  reply = { struct.pack('<d', now), nil },
  committed = 1,
  -- The fence that the meta key has, the last to be taken, and the last to be committed.
  stored_fence = 0, last_fence = 0, committed_fence = 0,
}

local loaded = { meta = meta }

function require(file)
  local exports = loaded[file]
  if not exports then
    exports = load(file)
    loaded[file] = exports
  end
  return exports
end

local is_done, problem = pcall(load, 'batch')

local fence, must_write = meta.committed_fence, ARGV[2]:byte(4) == 1
if fence > meta.stored_fence or (must_write and meta.committed > 1) then
  local keep_until = (fence < now and now or fence) + FENCE_LIFE
  local value = struct.pack('<c3dd', meta.FORMAT, keep_until, fence)
  redis.call('SET', KEYS[1], value, 'PXAT', meta.expiry(keep_until))
end

local answers = table.concat(meta.reply, '', 1, meta.committed)
-- declared.lua sets this.
if meta.missing then
  return { answers, meta.missing }
end
-- Redis keeps the writes of a script that fails, so the steps before a failure are answered. The
-- rest are left for another call, which meets the failure first.
if is_done or meta.committed > 1 then
  return answers
end
return meta.unreadable or error(problem, 0)
