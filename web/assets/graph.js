// Draws a processor: what it reads on the left, what it writes on the right. On a phone it runs from top to bottom.

const box = { width: 230, height: 40, gap: 8, maxLetters: 26 };
const columnX = { read: 1, processor: 335, written: 669 };
const pictureWidth = 900;
const narrow = matchMedia("(max-width: 720px)");

function drawBox(x, y, { name, caption, tone }) {
  const letters = [...name];
  const label = letters.length > box.maxLetters ? `${letters.slice(0, 12).join("")}…${letters.slice(-13).join("")}` : name;
  const middle = x + box.width / 2;
  return svg("g", { class: tone },
    svg("title", {}, name),
    svg("rect", { x, y: y - box.height / 2, width: box.width, height: box.height, rx: 7 }),
    svg("text", { x: middle, y: y - 2 }, label),
    svg("text", { x: middle, y: y + 13, class: "dim" }, caption));
}

function drawArrow(fromX, fromY, toX, toY, { tone, readOnly, bothWays }) {
  const bend = (fromX + toX) / 2;
  return svg("g", { class: readOnly ? `${tone} read-only` : tone },
    svg("path", { d: `M${fromX} ${fromY} C${bend} ${fromY} ${bend} ${toY} ${toX} ${toY}` }),
    svg("path", { d: `M${toX - 7} ${toY - 4} l7 4 l-7 4` }),
    bothWays && svg("path", { d: `M${fromX + 7} ${fromY - 4} l-7 4 l7 4` }));
}

function readNodes({ graph }) {
  const nodes = (names, caption, readOnly) => names.map((name) => ({ name, caption, readOnly, tone: "idle" }));
  return [...nodes(graph.inputs, "input"), ...nodes(graph.inputPatterns, "input pattern"),
    ...nodes(graph.joins, "join", true), ...nodes(graph.lookups, "lookup", true)];
}

function writtenNodes(processor) {
  const { graph } = processor;
  const node = (name, role, bothWays) => {
    const writes = processor.writes.find((w) => w.topic === name);
    if (writes && holdsUp(processor, writes)) {
      return { name, bothWays, tone: "bad", caption: `${role} · ${count(writes.unacknowledged)} unacknowledged` };
    }
    return { name, bothWays, tone: "idle", caption: writes && writes.rate !== null ? `${role} · ${rate(writes.rate)}` : role };
  };
  return [
    ...graph.outputs.map((name) => node(name, "output")),
    ...graph.outputPatterns.map((name) => node(name, "output pattern")),
    graph.loop && node(graph.loop, "loop", true),
    graph.table && node(graph.table, "table", true),
  ].filter(Boolean);
}

function drawGraph(processor) {
  const read = readNodes(processor), written = writtenNodes(processor);
  const self = { name: processor.group, caption: `processor · ${rate(sum(processor.partitions, "rate"))}`, tone: processor.tone };
  const label = `The graph of ${processor.group}`;
  if (narrow.matches) {
    const leadsTo = (from, to) => (to === self ? read.includes(from) || from.bothWays : from === self && written.includes(to));
    return drawColumn([...read, self, ...written], leadsTo, label);
  }
  const step = box.height + box.gap;
  const height = Math.max(read.length, written.length, 1) * step, middle = height / 2;
  const place = (nodes, i) => middle + (i - (nodes.length - 1) / 2) * step;
  const port = (nodes, i) => middle + ((i + 1) / (nodes.length + 1) - 0.5) * box.height;
  return svg("svg", { viewBox: `0 0 ${pictureWidth} ${height}`, role: "img", "aria-label": label },
    read.flatMap((node, i) => [
      drawArrow(columnX.read + box.width, place(read, i), columnX.processor, port(read, i), node),
      drawBox(columnX.read, place(read, i), node)]),
    written.flatMap((node, i) => [
      drawArrow(columnX.processor + box.width, port(written, i), columnX.written, place(written, i), node),
      drawBox(columnX.written, place(written, i), node)]),
    drawBox(columnX.processor, middle, self));
}
