// Draws an app from top to bottom: its sources, its stages, and the topics that they write.

function stageNode(processor, stage) {
  const partitions = processor.partitions.filter((p) => p.topic === stage.topic);
  const tone = partitions.map(toneOf).sort((a, b) => severity(a) - severity(b))[0] ?? "idle";
  const inputs = partitions.flatMap((p) => p.inputs);
  const lag = inputs.length && inputs.every((input) => input.chained) ? "chained" : `lag ${count(sum(partitions, "lag"))}`;
  const figures = partitions.length ? `${rate(sum(partitions, "rate"))} · ${lag}` : "on other instances";
  return { ...stage, tone, caption: `${stage.reads.length ? "stage" : "source"} · ${figures}` };
}

// Until an app has listed its topics, a pattern is a source by itself.
const patternNodes = ({ graph }) => graph.inputPatterns.filter((name) => !graph.inputs.includes(name))
  .map((name) => ({ name, caption: "source pattern", tone: "idle", reads: [], writes: [] }));

const appNodes = (processor) => [
  ...patternNodes(processor),
  ...processor.graph.stages.map((stage) => stageNode(processor, stage)),
  ...processor.graph.outputs.map((name) => ({ name, caption: "output", tone: "idle", reads: [name], writes: [] })),
  ...processor.graph.outputPatterns.map((name) => ({ name, caption: "output pattern", tone: "idle", reads: [name], writes: [] })),
];

const topicsBetween = (from, to) => from.writes.filter((topic) => to.reads.includes(topic));
const feeds = (from, to) => from !== to && topicsBetween(from, to).length > 0;

function routeBetween(from, to) {
  const routes = new Set(topicsBetween(from, to).map((topic) => from.routes?.[topic] ?? "trip"));
  return routes.size === 1 ? [...routes][0] : "direct_or_trip";
}

const drawStages = (processor) => html("div", {},
  drawColumn(appNodes(processor), feeds, `The stages of ${processor.group}`, routeBetween),
  html("p", { class: "dim legend" }, "A thick arrow is direct, and a thin one a trip through Kafka. A dashed one is either, by the event."));

// drawColumn has a line for each node, since a phone has no room for more. Arrows down run on the left, and those back up on the right.
function drawColumn(nodes, leadsTo, label, routeOf = () => "trip") {
  const step = box.height + box.gap;
  const width = box.width + 2 * 70, left = 70, right = left + box.width;
  const y = (i) => (i + 0.5) * step;
  const arrow = (from, to) => {
    const side = to > from ? -1 : 1, x = to > from ? left : right;
    const bend = x + side * Math.min(14 + 12 * Math.abs(to - from), 85), start = y(from) - side * 9, end = y(to) + side * 9;
    return svg("g", { class: "idle" },
      svg("path", { class: routeOf(nodes[from], nodes[to]), d: `M${x} ${start} C${bend} ${start} ${bend} ${end} ${x} ${end}` }),
      svg("path", { d: `M${x + side * 7} ${end - 4} L${x} ${end} L${x + side * 7} ${end + 4}` }));
  };
  return svg("svg", { class: "column", viewBox: `0 0 ${width} ${nodes.length * step}`, role: "img", "aria-label": label },
    nodes.flatMap((from, i) => nodes.map((to, j) => leadsTo(from, to) && arrow(i, j))),
    nodes.map((node, i) => drawBox(left, y(i), node)));
}
