-- What Redis gives a script, and what script.rs puts around the files.
std = 'lua51'
read_globals = {
  'redis', 'struct', 'KEYS', 'ARGV',
  'FORMAT', 'FOREVER', 'SOLE_LEASE', 'DONE', 'MOST_INLINE_ROWS', 'SPILL_GRACE',
}
globals = { 'meta' }
max_line_length = 100

-- script.rs joins these into one function, so they share the names that init.lua and save.lua give.
files['crates/tollgate/src/store/redis/lua/fast'] = {
  globals = {
    'group', 'first_step', 'step', 'unsaved', 'now', 'stored', 'keys', 'EMPTY_LINE',
    'redis_call', 'pack', 'read', 'byte', 'terms', 'at', 'slots', 'before_slots', 'marker_slot',
    'caller', 'call', 'ending', 'rule', 'kind', 'index', 'value', 'record', 'found', 'numbers',
    'count', 'keep_until',
  },
}
for _, frame in ipairs({ 'init', 'save' }) do
  -- Only the parts use or set most of those, and fill its branches.
  files['crates/tollgate/src/store/redis/lua/fast/' .. frame .. '.lua'] = { ignore = { '2..', '3..', '542' } }
end
