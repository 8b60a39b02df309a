-- Stops the call at a key that this release cannot read.

return function(key, value)
  local version = value and value:sub(1, 2) == 'tg' and value:byte(3) or 0
  local is_newer = version > FORMAT:byte(3) and version < 32
  meta.unreadable = { is_newer and 'newer' or 'foreign', key }
  error('unreadable')
end
