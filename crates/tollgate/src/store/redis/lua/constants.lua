-- The stored format's constants. script.rs puts this before every other file, as locals cost less
-- to make than a table does.
-- luacheck: ignore 211 431

-- Every record begins with 'tg', the format's number and the instant until which it counts. That
-- instant decides; a key's expiry only cleans up.
local FORMAT = 'tg\1'

-- An instant that never comes.
local FOREVER = 9e15

-- A cell's record that is one lease and nothing else has this byte after its header.
local SOLE_LEASE = 1

-- A marker is exactly this, so its key's expiry is all that says how long it counts.
local DONE = '1'

-- A set with more rows than this spills out of its record, into keys of its own.
local MOST_INLINE_ROWS = 8

-- Redis frees an expired key in one go, however large. So those keys and their record outlast
-- their use, which lets the next step UNLINK them.
local SPILL_GRACE = 60e6
