// Where cards and edges go. Dagre places the cards in layers and finds lanes for long edges.

const SIZE = { card: 224, head: 50, row: 24, foot: 26, rim: 4 };
const GUTTER = 64;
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
    const ends = [source.dataset.id, target.dataset.id].map(String);
    const key = ends.join();
    if (ends[0] === ends[1] || leading.has(key)) continue;
    (ends.every((end) => joined.has(end)) ? further : leading).set(key, ends);
    for (const end of ends) joined.add(end);
  }
  return [...leading.values(), ...further.values()].slice(0, MOST_LINKS);
}

function layOut(scene) {
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: "LR", ranksep: GUTTER, nodesep: 24, edgesep: 16,
  });
  const boxes = new Map();
  for (const dataset of scene.shown) {
    const body = visibleColumns(dataset, scene);
    boxes.set(dataset, { ...body, width: SIZE.card, height: cardHeight(body) });
    graph.setNode(String(dataset.id), boxes.get(dataset));
  }
  for (const [source, target] of links(scene.edges)) graph.setEdge(source, target, {});
  if (boxes.size) dagre.layout(graph);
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

  function path({ source, target }) {
    const [from, to] = [boxes.get(source.dataset), boxes.get(target.dataset)];
    let [x, y] = [from.left + SIZE.card, level(source)];
    const start = `M${x},${y}`;
    const end = level(target);
    if (from === to) {
      const spread = y === end ? 8 : 0;
      return `M${x},${y - spread}C${x + 40},${y - 2 * spread} ${x + 40},${end + 2 * spread} ${x},${end + spread}`;
    }
    if (to.left <= from.left) {
      const over = Math.min(from.top, to.top) - 14;
      return `${start}C${x + 36},${y} ${x + 36},${over} ${x},${over}H${to.left}` +
        `C${to.left - 36},${over} ${to.left - 36},${end} ${to.left},${end}`;
    }
    const curveTo = (toX, toY) => `C${(x + toX) / 2},${y} ${(x + toX) / 2},${toY} ${toX},${toY}`;
    // Dagre gives a point at each end, in each gutter, and in each layer that the edge crosses.
    const points = graph.edge(String(source.dataset.id), String(target.dataset.id))?.points ?? [];
    let lanes = "";
    for (const lane of points.slice(1, -1).filter((_, index) => index % 2)) {
      lanes += `${curveTo(lane.x - SIZE.card / 2, lane.y)}h${SIZE.card}`;
      [x, y] = [lane.x + SIZE.card / 2, lane.y];
    }
    return start + lanes + curveTo(to.left, end);
  }

  const { width = 0, height = 0 } = graph.graph();
  return { boxes, level, path, width, height };
}
