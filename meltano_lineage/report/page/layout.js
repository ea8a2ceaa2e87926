// Where cards and edges go. Dagre places the cards in layers and finds lanes for long edges.

const SIZE = { card: 224, head: 50, row: 24, foot: 26, rim: 4 };
const SPACING = { rankdir: "LR", ranksep: 64, nodesep: 24, edgesep: 16 };
const LOOP = 36;
const COLUMN_HEIGHT = 900;
/** Dagre slows sharply on dense graphs, so further links are drawn without steering it. */
const MOST_LINKS = 100;

function cardHeight({ columns, folds }) {
  const body = columns.length ? columns.length * SIZE.row + 2 * SIZE.rim : 0;
  return SIZE.head + body + (folds ? SIZE.foot : 0);
}

/** Pairs of joined datasets. Those that first bring a card into the picture lead. */
function links(edges) {
  const joined = new Set();
  const [leading, further] = [new Map(), new Map()];
  for (const { source, target } of edges) {
    const pair = [source.dataset.id, target.dataset.id].map(String);
    const key = pair.join();
    if (pair[0] === pair[1] || leading.has(key)) continue;
    (pair.every((id) => joined.has(id)) ? further : leading).set(key, pair);
    for (const id of pair) joined.add(id);
  }
  return [...leading.values(), ...further.values()].slice(0, MOST_LINKS);
}

/** Lays out one group of joined cards, from its own top left corner. */
function layOutIsland(ids, whole) {
  const graph = new dagre.graphlib.Graph().setGraph(SPACING);
  for (const id of ids) graph.setNode(id, whole.node(id));
  for (const link of ids.flatMap((id) => whole.outEdges(id))) graph.setEdge(link, whole.edge(link));
  dagre.layout(graph);
  const points = [
    ...ids.map((id) => graph.node(id)),
    ...graph.edges().flatMap((link) => graph.edge(link).points),
  ];
  const { width, height } = graph.graph();
  return { points, width, height };
}

/** Stacks the islands in columns, so that many small pipelines fill a window and not a ribbon. */
function pack(islands) {
  const area = islands.reduce((sum, { width, height }) => sum + width * height, 0);
  const limit = Math.max(COLUMN_HEIGHT, Math.sqrt(area));
  const size = { width: 0, height: 0 };
  let [left, top] = [0, 0];
  for (const { points, width, height } of islands.toSorted((a, b) => b.width - a.width)) {
    if (top && top + height > limit) [left, top] = [size.width + 1.5 * SPACING.ranksep, 0];
    for (const point of points) [point.x, point.y] = [point.x + left, point.y + top];
    size.width = Math.max(size.width, left + width);
    size.height = Math.max(size.height, top + height);
    top += height + 1.5 * SPACING.nodesep;
  }
  return size;
}

const curve = (x, y, toX, toY) => `C${(x + toX) / 2},${y} ${(x + toX) / 2},${toY} ${toX},${toY}`;

function layOut(scene) {
  const graph = new dagre.graphlib.Graph();
  const boxes = new Map();
  for (const dataset of scene.shown) {
    const body = visibleColumns(dataset, scene);
    boxes.set(dataset, { ...body, width: SIZE.card, height: cardHeight(body) });
    graph.setNode(String(dataset.id), boxes.get(dataset));
  }
  for (const [source, target] of links(scene.edges)) graph.setEdge(source, target, {});
  const size = pack(dagre.graphlib.alg.components(graph).map((ids) => layOutIsland(ids, graph)));
  for (const box of boxes.values()) {
    box.left = Math.round(box.x - box.width / 2);
    box.top = Math.round(box.y - box.height / 2);
  }

  /** The middle of a node's row, or of its card's head. */
  function level(node) {
    const { top, columns } = boxes.get(node.dataset);
    if (!isColumn(node)) return top + SIZE.head / 2;
    return top + SIZE.head + SIZE.rim + (columns.indexOf(node) + 0.5) * SIZE.row;
  }

  /** An edge's line and its arrowhead, as SVG paths. */
  function route({ source, target }) {
    const [from, to] = [boxes.get(source.dataset), boxes.get(target.dataset)];
    let [x, y] = [from.left + SIZE.card, level(source)];
    const end = level(target);
    if (from === to) {
      const [out, back] = y === end ? [y - 5, y + 5] : [y, end];
      const line = `M${x},${out}C${x + LOOP},${out - 8} ${x + LOOP},${back + 8} ${x},${back}`;
      return { line, tip: `M${x},${back}l7,-4v8z` };
    }
    let line = `M${x},${y}`;
    if (to.left <= from.left) {
      const over = Math.min(from.top, to.top) - 12;
      line += `C${x + LOOP},${y} ${x + LOOP},${over} ${x},${over}H${to.left}`;
      line += `C${to.left - LOOP},${over} ${to.left - LOOP},${end} ${to.left},${end}`;
    } else {
      // Dagre gives a point at each end, in each gutter, and in each layer that the edge crosses.
      const link = graph.edge(String(source.dataset.id), String(target.dataset.id));
      for (const lane of link?.points.slice(1, -1).filter((_, index) => index % 2) ?? []) {
        line += `${curve(x, y, lane.x - SIZE.card / 2, lane.y)}h${SIZE.card}`;
        [x, y] = [lane.x + SIZE.card / 2, lane.y];
      }
      line += `${curve(x, y, to.left - 6, end)}h6`;
    }
    return { line, tip: `M${to.left},${end}l-7,-4v8z` };
  }

  return { boxes, level, route, ...size };
}
