-- Redis has no `require`. script.rs declares it, and defines a `load` that runs a file by name.
-- luacheck: globals require

local loaded = {}

function require(file)
  local exports = loaded[file]
  if not exports then
    exports = load(file)
    loaded[file] = exports
  end
  return exports
end

