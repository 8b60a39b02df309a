const { Gate, InvalidInput } = require("tollgate");

const INPUTS = {
  second: new Date("2030-05-15T14:00:00+02:00"),
  millisecond: new Date("2030-05-15T14:00:00.12+02:00"),
  // As a job's data has it.
  "second from JSON": JSON.parse(JSON.stringify(new Date("2030-05-15T14:00:00+02:00"))),
  integer: -42,
  "large integer": 10n ** 21n,
  uuid: "0b7e2f0a-6c1d-4e55-9a3b-5d2c8f1e7a90",
  fraction: 1.5,
  boolean: true,
  nothing: null,
};

const guard = new Gate("memory:").guard("g", { rateLimit: { key: "{value}", limits: "9/s" } });

async function keyOf(value) {
  try {
    return (await guard.check({ value })).windows[0].key;
  } catch (error) {
    if (error instanceof InvalidInput) {
      return null;
    }
    throw error;
  }
}

const pairs = Object.entries(INPUTS).map(async ([name, value]) => [name, await keyOf(value)]);
Promise.all(pairs).then((keys) => console.log(JSON.stringify(Object.fromEntries(keys))));
