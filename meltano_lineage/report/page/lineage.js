// The graph as `contents.py` writes it, and the same walks over it as `graph/walks.py` makes.

const contents = JSON.parse(byId("contents").textContent);
const VALUE_KINDS = new Set(["copied", "transformed", "aggregated", "masked"]);

/** Every dataset and column. A dataset is its own `dataset`, and has no `field`. */
const nodes = [];
const datasets = contents.datasets.map(({ namespace, name, type, columns, types }) => {
  const dataset = { id: nodes.length, namespace, name, type, field: null, rowEdges: [] };
  dataset.dataset = dataset;
  nodes.push(dataset);
  dataset.columns = columns.map((field, index) => {
    const column = { id: nodes.length, dataset, field, type: types[index], into: null, out: null };
    nodes.push(column);
    return column;
  });
  return dataset;
});

for (let at = 0; at < contents.edges.length; at += 3) {
  const source = nodes[contents.edges[at]];
  const target = nodes[contents.edges[at + 1]];
  const edge = { source, target, hop: contents.hops[contents.edges[at + 2]] };
  (source.out ??= []).push(edge);
  if (isColumn(source) && !isColumn(target)) target.rowEdges.push(edge);
  else (target.into ??= []).push(edge);
}

function isColumn(node) {
  return node.field !== null;
}

const notesOn = (node) => ({ labels: [], stops: [], ...contents.notes[node.id] });
const fullName = (node) => (isColumn(node) ? `${node.dataset.name}.${node.field}` : node.name);

/** A column also depends on what decides its dataset's rows. */
const UP = {
  edges: (node) => [...(node.into ?? []), ...(isColumn(node) ? node.dataset.rowEdges : [])],
  far: (edge) => edge.source,
  near: (edge) => edge.target,
};
const DOWN = {
  edges: (node) => node.out ?? [],
  far: (edge) => edge.target,
  near: (edge) => edge.source,
};

/** Every edge within `depth` hops, nearest first, with its distance. */
function walk(root, direction, depth) {
  const distances = new Map();
  const reached = new Map([[root, 0]]);
  for (const [node, distance] of reached) {
    if (distance >= depth) break;
    for (const edge of direction.edges(node)) {
      if (!distances.has(edge)) distances.set(edge, distance + 1);
      if (!reached.has(direction.far(edge))) reached.set(direction.far(edge), distance + 1);
    }
  }
  return distances;
}

/** The columns that the root's values reach, where every way there masks them. */
function maskedBelow(root, down) {
  const reach = (follows) => {
    const reached = new Set([root]);
    for (const node of reached) {
      for (const edge of DOWN.edges(node)) {
        if (down.has(edge) && follows(edge.hop.kind)) reached.add(edge.target);
      }
    }
    return reached;
  };
  const bare = reach((kind) => VALUE_KINDS.has(kind) && kind !== "masked");
  return new Set([...reach((kind) => VALUE_KINDS.has(kind))].filter((node) => !bare.has(node)));
}

function trace(root, depth) {
  const [up, down] = [walk(root, UP, depth), walk(root, DOWN, depth)];
  const edges = [...up, ...down].sort((a, b) => a[1] - b[1]).map(([edge]) => edge);
  const below = new Set([root, ...[...down.keys()].map(DOWN.far)]);
  return {
    root,
    up,
    down,
    edges: [...new Set(edges)],
    masked: maskedBelow(root, down),
    stopped: [...below].filter((node) => contents.notes[node.id]?.stops),
  };
}

/** How a kind of edge is coloured. */
function tone(kind) {
  if (kind === "aggregated") return "transformed";
  return VALUE_KINDS.has(kind) || kind === "feeds" ? kind : "steers";
}

function role(dataset) {
  if (dataset.type === "chart" || dataset.type === "dashboard") return dataset.type;
  return dataset.into || written.has(dataset) ? "table" : "source";
}

/** The last part of a name, and where that lives: `["orders", "postgres · shop.public"]`. */
function heading({ namespace, name }) {
  const system = namespace.split(":")[0];
  const cut = name.lastIndexOf(name.includes("/") || system === "file" ? "/" : ".");
  const isTitle = /\s/.test(name) && !name.startsWith("/");
  if (isTitle || cut < 0 || cut === name.length - 1) return [name, namespace];
  const folder = name.slice(0, cut).split("/").at(-1);
  return [name.slice(cut + 1), present([system, folder]).join(" · ")];
}

const shortName = (node) => present([heading(node.dataset)[0], node.field]).join(".");

function emblem(dataset) {
  const name = role(dataset);
  return h(`span.emblem.${name}`, icon(dataset.namespace === "file" ? "file" : name));
}
