const { text } = require("node:stream/consumers");
const { Gate, Refused } = require("tollgate");

const [order, name, ticket] = process.argv.slice(2);
const guard = new Gate().guard(name);

async function work({ fence }) {
  console.log(String(fence ?? 0));
  await text(process.stdin);
}

if (order === "issue") {
  guard.issue().then(console.log);
} else {
  guard.run(work, { ticket }).catch((error) => {
    process.exitCode = error instanceof Refused ? 75 : 1;
  });
}
