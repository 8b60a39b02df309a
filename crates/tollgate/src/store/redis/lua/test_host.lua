-- Comes before the script in tests. Like some hosts, it refuses any key that is not in KEYS.
-- luacheck: ignore 211/redis

local redis = (function(server)
  local is_declared = {}
  for _, key in ipairs(KEYS) do
    is_declared[key] = true
  end

  -- Any other command has one, which comes first.
  local KEY_COUNTS = { MGET = math.huge, EXISTS = math.huge, UNLINK = math.huge, PUBLISH = 0 }

  local function checked(call)
    return function(command, ...)
      for index, key in ipairs({ ... }) do
        if index <= (KEY_COUNTS[command] or 1) and not is_declared[key] then
          -- The script passes over an error that follows a commit, but cannot hide this key.
          server.call('SET', 'undeclared', key)
          error('undeclared key ' .. key)
        end
      end
      return call(command, ...)
    end
  end

  return { call = checked(server.call), pcall = checked(server.pcall), sha1hex = server.sha1hex }
end)(redis)
