// Answers "is it keeping up, and if not, why?" from a report.

const tonesWorstFirst = ["bad", "warn", "busy", "good", "idle"];
const severity = (tone) => tonesWorstFirst.indexOf(tone);
const partitionTones = { stuck: "bad", behind: "warn", unknown: "warn", restoring: "busy", running: "good", standby: "idle" };
const viewTones = { current: "good", restoring: "busy", stale: "warn", stopped: "warn" };
const maxNamedPartitions = 8;
const minFailedCommits = 2; // a rebalance can fail one
const stalledAfterSeconds = 5;

const statusOf = (partition) => (partition.pace === "ok" || partition.state === "restoring" ? partition.state : partition.pace);
const toneOf = (partition) => partitionTones[statusOf(partition)];

// holdsUp reports whether a topic has open writes of a kind that a stuck partition waits for.
function holdsUp(processor, writes) {
  const kind = writes.topic === processor.graph.table ? "changelog" : "outputs";
  return writes.unacknowledged > 0 &&
    processor.partitions.some((p) => p.pace === "stuck" && [kind, "transaction"].includes(p.waitingFor));
}

// A stateless graph has a partition 0 of each input.
const partitionName = (processor, p) => (processor.graph.table ? `${p.partition}` : `${p.topic}/${p.partition}`);

function partitionList(processor, partitions) {
  const named = partitions.slice(0, maxNamedPartitions).map((p) => partitionName(processor, p)).join(", ");
  const more = partitions.length - maxNamedPartitions;
  return partitions.length === 1 ? `partition ${named} is` : `partitions ${named}${more > 0 ? ` and ${more} more` : ""} are`;
}

function probeFindings(name, { unhealthy, unready }) {
  if (unhealthy) return [{ tone: "bad", headline: "Unhealthy", text: `${name}: ${unhealthy}` }];
  return unready ? [{ tone: "busy", headline: "Not ready", text: `${name}: ${unready}` }] : [];
}

function processorFindings(processor) {
  const slow = processor.partitions.filter((p) => p.pace !== "ok");
  const findings = [...new Set(slow.map((p) => p.reason))].map((reason) => {
    const alike = slow.filter((p) => p.reason === reason);
    const subject = `${processor.group}: ${partitionList(processor, alike)}`;
    if (alike[0].pace === "unknown") return { tone: "warn", headline: "Out of touch", text: `${subject} out of touch: ${reason}` };
    return alike[0].pace === "stuck"
      ? { tone: "bad", headline: "Stuck", text: `${subject} stuck for ${duration(highest(alike, "unmarkedSeconds"))}, ${reason}` }
      : { tone: "warn", headline: "Behind", text: `${subject} ${duration(highest(alike, "lagSeconds"))} behind, ${reason}` };
  });
  if (processor.failedInARow >= minFailedCommits) {
    const text = `${processor.group}: the last ${processor.failedInARow} commits have failed; see the last errors`;
    findings.push({ tone: "warn", headline: "Commits are failing", text });
  }
  return [...findings, ...probeFindings(processor.group, processor)];
}

function viewFindings(view) {
  const name = `view ${view.table}`;
  const stale = { tone: "warn", headline: "Stale", text: `${name}: it is not following its table` };
  return [...probeFindings(name, view), ...(view.state === "stale" ? [stale] : [])];
}

const isStalled = (writes) => writes.stalledSeconds >= stalledAfterSeconds;

function emitterFindings(emitter, i) {
  const name = `emitter ${i + 1}`;
  const stalls = emitter.writes.filter(isStalled).map((w) =>
    ({ tone: "bad", headline: "Stuck", text: `${name}: ${w.topic} has acknowledged nothing for ${duration(w.stalledSeconds)}` }));
  return [...probeFindings(name, emitter), ...stalls];
}

const worstFirst = (findings) => findings.sort((a, b) => severity(a.tone) - severity(b.tone));

function verdictOf(report) {
  const findings = worstFirst([
    ...report.processors.flatMap(processorFindings),
    ...report.views.flatMap(viewFindings),
    ...report.emitters.flatMap(emitterFindings),
  ]);
  if (findings.length) return { ...findings[0], lines: findings.map((f) => f.text) };
  if (!report.processors.length) {
    return { tone: "good", headline: "Ready", lines: [`${plural(report.views.length, "view")} · ${plural(report.emitters.length, "emitter")}`] };
  }
  const owned = report.processors.flatMap((p) => p.partitions).filter((p) => p.state !== "standby");
  if (!owned.length) return { tone: "idle", headline: "No partitions", lines: ["This instance owns none."] };
  const figures = [plural(owned.length, "partition"), `handling ${rate(sum(owned, "rate"))}`,
    `lag ${count(sum(owned, "lag"))}`, `at most ${duration(highest(owned, "lagSeconds"))} behind`];
  return { tone: "good", headline: "Keeping up", lines: [figures.join(" · ")] };
}
