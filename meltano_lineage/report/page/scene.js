// What to draw: which cards, which of their columns, and the edges between them.

const MOST_CARDS = 48;
const MOST_WIRES = 1500;
const FEW_CARDS = 16;
const OPENING_DEPTH = 2;

/** Datasets whose card the reader has opened in full. */
const unfolded = new Set();

/** Where a graph too large to draw opens: the best-connected dataset that is not a hub. */
function openingDataset() {
  const score = ({ into, out }) => {
    const [above, below] = [into?.length ?? 0, out?.length ?? 0];
    return above + below > 5 ? 0.5 : above * below + above + below;
  };
  return datasets.reduce((best, dataset) => (score(dataset) > score(best) ? dataset : best));
}

function sceneAt({ node, depth }) {
  if (node) return sceneOf(trace(node, depth), node);
  if (datasets.length > MOST_CARDS) {
    const around = openingDataset();
    return { ...sceneOf(trace(around, depth === Infinity ? OPENING_DEPTH : depth)), around };
  }
  const edges = datasets.flatMap(DOWN.edges);
  return { shown: datasets, reached: datasets.length, edges, lit: new Set() };
}

function sceneOf(traced, selected) {
  const lit = new Set([traced.root, ...traced.edges.flatMap((edge) => [edge.source, edge.target])]);
  const reached = [...new Set([...lit].map((node) => node.dataset))];
  const shown = new Set(reached.slice(0, MOST_CARDS));
  const edges = traced.edges
    .filter(({ source, target }) => shown.has(source.dataset) && shown.has(target.dataset))
    .slice(0, MOST_WIRES);
  return { shown: [...shown], reached: reached.length, edges, lit, traced, selected };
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
