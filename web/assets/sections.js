// Lays a report out.

const maxRows = 16;
const maxErrors = 5;

// A stateless graph has a partition 0 of each input.
const partitionName = (processor, p) => (processor.graph.table ? `${p.partition}` : `${p.topic}/${p.partition}`);

// fits reports whether a partition has one of the filter's numbers, if it has any, and one of its words.
function fits(p, filter) {
  const terms = filter.toLowerCase().split(/[\s,]+/).filter(Boolean), isNumber = (term) => /^\d+$/.test(term);
  const numbers = terms.filter(isNumber), words = terms.filter((term) => !isNumber(term));
  const text = [`${p.topic}/${p.partition}`, p.state, p.pace, ...p.inputs.map((input) => input.topic)].join(" ").toLowerCase();
  return (!numbers.length || numbers.some((n) => Number(n) === p.partition)) && (!words.length || words.some((word) => text.includes(word)));
}

function restoreProgress({ restored, toRestore }) {
  if (toRestore <= 0) return [html("progress"), "starting"];
  return [html("progress", { value: restored, max: toRestore }), `${count(restored)} of ${count(toRestore)} offsets`];
}

function partitionDetail(p) {
  if (p.state === "restoring" || (p.state === "standby" && p.restored < p.toRestore)) return restoreProgress(p);
  const paused = p.inputs.filter((input) => input.paused).map((input) => input.topic);
  return [p.reason, paused.length && `fetching of ${paused.join(", ")} is paused`].filter(Boolean).join("; ");
}

function lagWithOffsets(p) {
  const offsets = p.inputs.map((i) => i.chained ? `${i.topic}: no inbox, and so no offsets` :
    `${i.topic}: end ${count(i.end)}, fetched ${count(i.fetched)}, marked ${count(i.marked)}, committed ${count(i.committed)}`);
  return html("span", { title: offsets.join("\n") }, count(p.lag));
}

function partitionTable(processor, { filter, all }) {
  const rows = processor.partitions.filter((p) => fits(p, filter)).sort((a, b) => severity(toneOf(a)) - severity(toneOf(b)));
  const shown = all ? rows : rows.slice(0, maxRows);
  const inputTotal = (title, field) => numberColumn(title, (p) => count(sum(p.inputs, field)));
  return [
    table([
      textColumn("Partition", (p) => partitionName(processor, p)),
      textColumn("State", (p) => badge(toneOf(p), statusOf(p))),
      numberColumn("Rate", (p) => rate(p.rate)),
      numberColumn("Lag", lagWithOffsets),
      numberColumn("Behind by", (p) => duration(p.lagSeconds)),
      numberColumn("Oldest unmarked", (p) => (p.waitingFor ? duration(p.unmarkedSeconds) : unknown)),
      inputTotal("Handled", "handled"),
      inputTotal("Failures", "failures"),
      inputTotal("Dead letters", "deadLetters"),
      inputTotal("Late", "late"),
      numberColumn("Timers", (p) => count(p.timers)),
    ], shown, toneOf, partitionDetail),
    shown.length < processor.partitions.length &&
      note(shown.length ? `Showing ${count(shown.length)} of ${count(processor.partitions.length)}, those in trouble first.` : "No partition fits the filter."),
  ];
}

function partitionOverview(processor) {
  return html("div", { class: "cells" }, processor.partitions.map((p) =>
    html("span", { class: toneOf(p), title: `${partitionName(processor, p)}: ${statusOf(p)}` })));
}

function writesTable(writes, isHoldingUp) {
  if (!writes.length) return note("Nothing has been written.");
  return table([
    textColumn("Topic", (w) => w.topic),
    numberColumn("Rate", (w) => rate(w.rate)),
    numberColumn("Acknowledged", (w) => count(w.acknowledged)),
    numberColumn("Unacknowledged", (w) => count(w.unacknowledged)),
    numberColumn("Failed", (w) => count(w.failed)),
  ], writes, (w) => (isHoldingUp(w) ? "bad" : w.failed ? "warn" : ""));
}

function errorTable(errors, { all }) {
  if (!errors.length) return note("None.");
  const when = (at) => (at.toDateString() === new Date().toDateString() ? clock(at) : at.toLocaleString("sv"));
  return [
    table([
      textColumn("Time", (e) => when(new Date(e.at))),
      numberColumn("Count", (e) => count(e.count)),
      textColumn("Error", (e) => html("code", {}, e.text)),
    ], all ? errors : errors.slice(0, maxErrors)),
    !all && errors.length > maxErrors && note(`Showing ${maxErrors} of ${errors.length}, the newest first.`),
  ];
}

function processorSection(processor, choices) {
  const facts = [processor.running ? "running" : "not running", processor.exactlyOnce ? "exactly once" : "at least once",
    `${plural(processor.commits, "commit")}, ${count(processor.failedCommits)} failed`, plural(processor.rebalances, "rebalance")];
  return html("section", {},
    html("h2", {}, `Processor ${processor.group}`, html("span", { class: "dim" }, facts.join(" · "))),
    processor.graph.stages ? drawStages(processor) : drawGraph(processor),
    html("h3", {}, "Partitions"),
    html("div", {}, processor.partitions.length > maxRows && partitionOverview(processor)),
    html("div", {}, processor.partitions.length ? partitionTable(processor, choices) : note("None is assigned to this instance.")),
    html("div", { class: "pair" },
      html("div", {}, html("h3", {}, "Writes"), writesTable(processor.writes, (w) => holdsUp(processor, w))),
      html("div", {}, html("h3", {}, "Last errors"), errorTable(processor.errors, choices))));
}

function viewSection(views) {
  return html("section", {}, html("h2", {}, "Views"), table([
    textColumn("Table", (v) => v.table),
    textColumn("State", (v) => badge(viewTones[v.state], v.state)),
    numberColumn("Lag", (v) => count(v.lag)),
  ], views));
}

function emitterSection(emitter, i, emitters) {
  return html("section", {}, html("h2", {}, emitters.length > 1 ? `Emitter ${i + 1}` : "Emitter"), writesTable(emitter.writes, (w) => w.stalledSeconds > 0));
}

function showReport(report) {
  const choices = { filter: byId("filter").value, all: byId("all").checked };
  patchChildren(byId("report"), [
    ...report.processors.map((processor) => processorSection(processor, choices)),
    html("div", { class: "pair" }, report.views.length > 0 && viewSection(report.views), report.emitters.map(emitterSection))]);
  for (const s of document.querySelectorAll(".scroll")) s.toggleAttribute("data-wider", s.scrollWidth > s.clientWidth);
}
