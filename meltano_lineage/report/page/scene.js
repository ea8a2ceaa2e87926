// What to draw: which cards, which of their columns, and the edges between them.

const MOST_CARDS = 48;
/** Where not all cards fit: at most this many for each hop, so that a hub leaves room beyond it. */
const MOST_ABREAST = 8;
const MOST_WIRES = 1500;
const FEW_CARDS = 16;
const WIDENING = 4;

/** Datasets whose card the reader has opened in full. */
const unfolded = new Set();
/** For each root whose trace the reader has asked to see more of: how many times the limits. */
const allowances = new Map();
const allowance = (root) => allowances.get(root) ?? 1;
const widen = (root) => allowances.set(root, allowance(root) * WIDENING);

function sceneAt({ node, depth, valuesOnly }) {
  if (node) return sceneOf(trace(node, depth, valuesOnly));
  return { shown: datasets, reached: datasets.length, edges: feeds, lit: new Set() };
}

/** Where not everything fits, the nearest is drawn, and values before what only decides rows. */
function sceneOf(traced) {
  const { root, up, down, values } = traced;
  const valuesFirst = (a, b) => values.has(b) - values.has(a);
  const hops = [[UP, up, -1], [DOWN, down, 1]]
    .flatMap(([direction, distances, side]) =>
      [...distances].map(([edge, distance]) => ({ edge, direction, layer: side * distance })))
    .sort((a, b) => Math.abs(a.layer) - Math.abs(b.layer) || valuesFirst(a.edge, b.edge));
  const all = [...new Set(hops.map((hop) => hop.edge))];
  const nodesOf = (edges) => new Set([root, ...edges.flatMap((edge) => [edge.source, edge.target])]);
  const [lit, carrying] = [nodesOf(all), nodesOf([...values])];
  const reached = new Set([...lit].map((node) => node.dataset));
  const times = allowance(root);
  const most = MOST_CARDS * times;
  const shown = reached.size > most ? nearest(root.dataset, hops, most, MOST_ABREAST * times) : reached;
  const edges = all
    .filter(({ source, target }) => shown.has(source.dataset) && shown.has(target.dataset))
    .sort(valuesFirst)
    .slice(0, MOST_WIRES * times);
  const counts = { reached: reached.size, edgesLeft: all.length - edges.length };
  return { shown: [...shown], ...counts, edges, lit, carrying, traced, selected: root };
}

function nearest(start, hops, most, mostAbreast) {
  const shown = new Set([start]);
  const abreast = {};
  for (const { edge, direction, layer } of hops) {
    const [near, far] = [direction.near(edge).dataset, direction.far(edge).dataset];
    if (shown.has(far) || !shown.has(near) || abreast[layer] === mostAbreast) continue;
    abreast[layer] = (abreast[layer] ?? 0) + 1;
    if (shown.add(far).size === most) break;
  }
  return shown;
}

/** The traced columns, and as many of the first ones as there is room for. */
function visibleColumns(dataset, { shown, lit, selected }) {
  const { columns } = dataset;
  const isTracing = selected && isColumn(selected);
  const crowded = isTracing ? 0 : 4;
  const room = dataset === selected?.dataset ? 12 : shown.length > FEW_CARDS ? crowded : 8;
  const folds = columns.length > room + 1;
  if (!folds || unfolded.has(dataset)) return { columns, folds };
  let spare = room - columns.filter((column) => lit.has(column)).length;
  const visible = columns.filter((column) => lit.has(column) || spare-- > 0);
  return { columns: visible, folds: visible.length < columns.length };
}
