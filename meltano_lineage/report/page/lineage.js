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

const carriesValues = (edge) => VALUE_KINDS.has(edge.kind);

/** As `--values-only`: an exposure depends on every value, and a dataset's own edges all stay. */
const valuesAlong = (direction) => ({
  ...direction,
  edges: (node) =>
    direction.edges(node)
      .filter((edge) => !isColumn(node) || carriesValues(edge) || edge.kind === "depends"),
});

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

const masks = (edge) => edge.kind === "masked" && !contents.notes[edge.target.id]?.unmasked;

/** Whether every known way that values take into a column masks them, wherever they start. */
function isMasked(column) {
  const reached = new Set([column]);
  let meetsMask = false;
  for (const node of reached) {
    const edges = columnEdgesInto(node).filter((edge) => carriesValues(edge) && edge.source !== node);
    if (!edges.length || node.isMasked === false) return (column.isMasked = false);
    for (const edge of edges) {
      if (masks(edge)) meetsMask = true;
      else reached.add(edge.source);
    }
  }
  return meetsMask;
}

/** The columns that the root's values reach, where every way there, however long, masks them. */
function maskedBelow(root) {
  const reach = (follows) => {
    const reached = new Set([root]);
    for (const node of reached) {
      for (const edge of DOWN.edges(node)) {
        if (follows(edge)) reached.add(edge.target);
      }
    }
    return reached;
  };
  const unmasked = reach((edge) => carriesValues(edge) && !masks(edge));
  return new Set([...reach(carriesValues)].filter((node) => !unmasked.has(node)));
}

/** `values` holds the edges that the root's values travel; the others only decide rows. */
function trace(root, depth, valuesOnly = false) {
  const [valuesUp, valuesDown] = [UP, DOWN].map((way) => walk(root, valuesAlong(way), depth));
  const ways = [UP, DOWN].map((way) => (valuesOnly ? valuesAlong(way) : way));
  const [up, down] = ways.map((way) => walk(root, way, depth));
  const ends = (way, hops) => [root, ...[...hops.keys()].map(way.far)];
  const leadsOn = (way, hops) =>
    depth < Infinity && ends(way, hops).some((node) => way.edges(node).some((edge) => !hops.has(edge)));
  return {
    root,
    up,
    down,
    values: new Set([...valuesUp.keys(), ...valuesDown.keys()]),
    isShortened: leadsOn(ways[0], up) || leadsOn(ways[1], down),
    masked: maskedBelow(root),
    stopped: [...new Set(ends(DOWN, down))].filter((node) => contents.notes[node.id]?.stops),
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

function emblem(dataset) {
  const name = role(dataset);
  return h(`span.emblem.${name}`, icon(dataset.namespace === "file" ? "file" : name));
}
