// Says which colour stands for what.

const tonesWorstFirst = ["bad", "warn", "busy", "good", "idle"];
const severity = (tone) => tonesWorstFirst.indexOf(tone);
const partitionTones = { stuck: "bad", behind: "warn", unknown: "warn", restoring: "busy", running: "good", standby: "idle" };
const viewTones = { current: "good", restoring: "busy", stale: "warn", stopped: "warn" };

const statusOf = (partition) => (partition.pace === "ok" || partition.state === "restoring" ? partition.state : partition.pace);
const toneOf = (partition) => partitionTones[statusOf(partition)];

// holdsUp reports whether a topic has open writes of a kind that a stuck partition waits for.
function holdsUp(processor, writes) {
  const kind = writes.topic === processor.graph.table ? "changelog" : "outputs";
  return writes.unacknowledged > 0 &&
    processor.partitions.some((p) => p.pace === "stuck" && [kind, "transaction"].includes(p.waitingFor));
}
