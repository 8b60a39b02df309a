//! The fixture is a Lua list of the commands that make every key, so any server can load it.
//!
//! Its expiries are in Unix milliseconds, as on a real clock. They are converted to and from
//! those of the test clock, which the server never reaches.

use std::fs;
use std::path::Path;

use tollgate_testkit::Redis;

use super::{Keepable, fixture_tests};

const TEST_CLOCK: &str = include_str!("../../store/redis/lua/test_clock.lua");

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
    local micros = (expiry - clock.expiry_origin) * clock.ticks_per_expiry_unit
    add('PEXPIREAT', key, string.format('%d', math.ceil(micros / 1000)))
  end
end
return 'return {\n' .. table.concat(lines) .. '}\n'
"#;

const LOAD: &str = "
for _, command in ipairs(commands) do
  if command[1] == 'PEXPIREAT' then
    local ticks = command[3] * 1000 / clock.ticks_per_expiry_unit
    command[3] = string.format('%d', ticks + clock.expiry_origin)
  end
  redis.call(unpack(command))
end
return 'loaded'
";

/// Lua that names what `chunk` returns.
fn local(name: &str, chunk: &str) -> String {
    format!("local {name} = (function()\n{chunk}\nend)()\n")
}

fn evaluate(server: &Redis, script: &str) -> String {
    let script = local("clock", TEST_CLOCK) + script;
    let unused_time = "0";
    let reply = server.command(&["EVAL", &script, "0", unused_time]);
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
        let commands = local("commands", &fs::read_to_string(file).unwrap());
        evaluate(self, &(commands + LOAD));
    }
}

fixture_tests!(Redis);
