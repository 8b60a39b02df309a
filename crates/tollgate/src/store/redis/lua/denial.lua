-- Packs the answer to a call that the rule at `index` objects to.
--
-- An objection has a `reason`, and `is_final` if it is a skip or a rejection. It may have a
-- `holder`, a `window`, a `retry_at`, a `look_again_at` and a `result`.

local NONE = -1

return function(index, objection, windows, standing)
  local result = objection.result or ''
  return struct.pack(
    '<c1dssdddI4c0Hc0c0',
    'D',
    index - 1,
    objection.reason,
    objection.holder or '',
    objection.window and objection.window - 1 or NONE,
    objection.retry_at or NONE,
    objection.look_again_at or NONE,
    #result,
    result,
    #windows / 16,
    windows,
    standing or struct.pack('<d', NONE)
  )
end
