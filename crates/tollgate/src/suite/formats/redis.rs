//! The fixture is a Lua list of the commands that make every key, so any server can load it.
//!
//! Its expiries are in Unix milliseconds, as on a real clock. They are converted to and from
//! those of the test clock, which the server never reaches.

use std::fs;
use std::path::Path;

use tollgate_testkit::Redis;

use super::{Keepable, fixture_tests};

/// `test_clock.lua` gives an expiry as this many milliseconds, plus one for each microsecond.
const TEST_CLOCK_ORIGIN: &str = "5e12";

const SAVE: &str = r#"
local lines = {}

local function escape(byte)
  return string.format('\\%03d', byte:byte())
end

local function add(...)
  local words = {}
  for index, word in ipairs({ ... }) do
    words[index] = "'" .. word:gsub('[^%w:@._-]', escape) .. "'"
  end
  lines[#lines + 1] = '  { ' .. table.concat(words, ', ') .. ' },\n'
end

local keys = redis.call('KEYS', '*')
table.sort(keys)
for _, key in ipairs(keys) do
  local kind = redis.call('TYPE', key).ok
  if kind == 'hash' then
    local fields = redis.call('HGETALL', key)
    for index = 1, #fields, 2 do
      add('HSET', key, fields[index], fields[index + 1])
    end
  elseif kind == 'zset' then
    local members = redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
    for index = 1, #members, 2 do
      add('ZADD', key, members[index + 1], members[index])
    end
  else
    add('SET', key, redis.call('GET', key))
  end
  local expiry = redis.call('PEXPIRETIME', key)
  if expiry > 0 then
    local micros = expiry - ARGV[1]
    add('PEXPIREAT', key, string.format('%d', math.ceil(micros / 1000)))
  end
end
return 'return {\n' .. table.concat(lines) .. '}\n'
"#;

const LOAD: &str = "
for _, command in ipairs(commands) do
  if command[1] == 'PEXPIREAT' then
    command[3] = string.format('%d', command[3] * 1000 + ARGV[1])
  end
  redis.call(unpack(command))
end
return 'loaded'
";

fn evaluate(server: &Redis, script: &str) -> String {
    let reply = server.command(&["EVAL", script, "0", TEST_CLOCK_ORIGIN]);
    reply.text().to_owned()
}

impl Keepable for Redis {
    const NAME: &str = "redis";
    const FILE: &str = "keys.lua";

    fn empty() -> Redis {
        Redis::start()
    }

    fn url(&self) -> String {
        Redis::url(self)
    }

    fn save(&self, file: &Path) {
        fs::write(file, evaluate(self, SAVE)).unwrap();
    }

    fn load(&self, file: &Path) {
        let fixture = fs::read_to_string(file).unwrap();
        let script = format!("local commands = (function() {fixture} end)() {LOAD}");
        evaluate(self, &script);
    }
}

fixture_tests!(Redis);
