// Draws an app from top to bottom: its sources, its stages, and the topics that they write.

function stageNode(processor, stage) {
  const partitions = processor.partitions.filter((p) => p.topic === stage.topic);
  const tone = partitions.map(toneOf).sort((a, b) => severity(a) - severity(b))[0] ?? "idle";
  const figures = partitions.length ? `${rate(sum(partitions, "rate"))} · lag ${count(sum(partitions, "lag"))}` : "on other instances";
  return { ...stage, tone, caption: `${stage.reads.length ? "stage" : "source"} · ${figures}` };
}

const appNodes = (processor) => [
  ...processor.graph.stages.map((stage) => stageNode(processor, stage)),
  ...processor.graph.outputs.map((name) => ({ name, caption: "output", tone: "idle", reads: [name], writes: [] })),
];

const feeds = (from, to) => from !== to && from.writes.some((topic) => to.reads.includes(topic));

const drawStages = (processor) => drawColumn(appNodes(processor), feeds, `The stages of ${processor.group}`);

// drawColumn has a line for each node, since a phone has no room for more. Arrows down run on the left, and those back up on the right.
function drawColumn(nodes, leadsTo, label) {
  const step = box.height + box.gap;
  const width = box.width + 2 * 70, left = 70, right = left + box.width;
  const y = (i) => (i + 0.5) * step;
  const arrow = (from, to) => {
    const side = to > from ? -1 : 1, x = to > from ? left : right;
    const bend = x + side * Math.min(14 + 12 * Math.abs(to - from), 85), start = y(from) - side * 9, end = y(to) + side * 9;
    return svg("g", { class: "idle" },
      svg("path", { d: `M${x} ${start} C${bend} ${start} ${bend} ${end} ${x} ${end}` }),
      svg("path", { d: `M${x + side * 7} ${end - 4} L${x} ${end} L${x + side * 7} ${end + 4}` }));
  };
  return svg("svg", { class: "column", viewBox: `0 0 ${width} ${nodes.length * step}`, role: "img", "aria-label": label },
    nodes.flatMap((from, i) => nodes.map((to, j) => leadsTo(from, to) && arrow(i, j))),
    nodes.map((node, i) => drawBox(left, y(i), node)));
}
