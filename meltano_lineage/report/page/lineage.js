// The graph as `contents.py` writes it, and the same walks over it as `graph/walks.py` makes.

const lines = byId("contents").textContent.split("\n");
const contents = JSON.parse(lines[0]);
const VALUE_KINDS = new Set(["copied", "transformed", "aggregated", "masked"]);

/** Every dataset and column. A dataset is its own `dataset`, and has no `field`. */
const nodes = [];
const datasets = contents.datasets.map(({ columns, types, ...card }, index) => {
  const dataset = { ...card, id: nodes.length, field: null, line: lines[index + 1] };
  dataset.dataset = dataset;
  nodes.push(dataset);
  dataset.columns = columns.map((field, at) => {
    nodes.push({ id: nodes.length, dataset, field, type: types[at] });
    return nodes.at(-1);
  });
  return dataset;
});

const isColumn = (node) => node.field !== null;

const decodeEdges = ({ steps, edges }) =>
  edges.map(([source, target, step, expression]) => {
    const [job, kind, location] = steps[step];
    return { source: nodes[source], target: nodes[target], job, kind, location, expression };
  });

const feeds = decodeEdges(contents.feeds);
const feedsInto = Map.groupBy(feeds, (edge) => edge.target);
const feedsOutOf = Map.groupBy(feeds, (edge) => edge.source);

const columnEdges = (dataset) => (dataset.edges ??= decodeEdges(JSON.parse(dataset.line)));

/** Into a column, or for a dataset: from the columns that decide its rows. */
function columnEdgesInto(node) {
  const { dataset } = node;
  dataset.into ??= Map.groupBy(columnEdges(dataset), (edge) => edge.target);
  return dataset.into.get(node) ?? [];
}

function columnEdgesOutOf(column) {
  const { dataset } = column;
  dataset.out ??= Map.groupBy(
    dataset.readers.flatMap((id) => columnEdges(nodes[id])),
    (edge) => edge.source,
  );
  return dataset.out.get(column) ?? [];
}

const notesOn = (node) => ({ labels: [], stops: [], ...contents.notes[node.id] });
const fullName = (node) => (isColumn(node) ? `${node.dataset.name}.${node.field}` : node.name);

/** A column also depends on what decides its dataset's rows. */
const UP = {
  edges: (node) =>
    isColumn(node) ? [node, node.dataset].flatMap(columnEdgesInto) : feedsInto.get(node) ?? [],
  far: (edge) => edge.source,
  near: (edge) => edge.target,
};
const DOWN = {
  edges: (node) => (isColumn(node) ? columnEdgesOutOf(node) : feedsOutOf.get(node) ?? []),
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

/** The columns that the root's values reach, where every way there, however long, masks them. */
function maskedBelow(root) {
  const reach = (follows) => {
    const reached = new Set([root]);
    for (const node of reached) {
      for (const edge of DOWN.edges(node)) {
        if (follows(edge.kind)) reached.add(edge.target);
      }
    }
    return reached;
  };
  const unmasked = reach((kind) => VALUE_KINDS.has(kind) && kind !== "masked");
  return new Set([...reach((kind) => VALUE_KINDS.has(kind))].filter((node) => !unmasked.has(node)));
}

function trace(root, depth) {
  const [up, down] = [walk(root, UP, depth), walk(root, DOWN, depth)];
  const below = new Set([root, ...[...down.keys()].map(DOWN.far)]);
  return {
    root,
    up,
    down,
    masked: maskedBelow(root),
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
  return feedsInto.has(dataset) || written.has(dataset) ? "table" : "source";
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
