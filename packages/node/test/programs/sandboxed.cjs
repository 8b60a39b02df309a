const { Gate } = require("tollgate");
const { GuardedJobs } = require("tollgate/bullmq");

const guard = new Gate().guard("g", { orderedLock: { key: "k", halt: true } });
module.exports = new GuardedJobs(guard).processor(() => Promise.reject(new Error("its own")));
