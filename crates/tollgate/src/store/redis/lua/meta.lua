-- The namespace's format, its last fence, and what else every part of the script shares.
--
-- Every record begins with 'tg', the format's number and the instant until which it counts. That
-- instant decides; a key's expiry only cleans up.

local now = require('clock').now

local meta = {
  now = now,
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
  -- The pattern of the section that a line leaves in a record after its last waiter.
  EMPTY_LINE = '^\9%z%z%z%z%z%z%z%z................................',
  -- values.lua reads these two, and controls.lua keeps the second true.
  last_fence = 0,
  has_controls = false,
  -- What the call stops for: the keys that declared.lua asks for, or unreadable.lua's complaint.
  missing = false,
  unreadable = false,
}

function meta.next_fence()
  meta.last_fence = meta.last_fence < now and now or meta.last_fence + 1
  return meta.last_fence
end

return meta
