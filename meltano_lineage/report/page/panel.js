// The details beside the graph: an overview, or the selection hop by hop.

function section(title, items, draw, attributes = {}, size = 50) {
  const count = h("span.count", number(items.length));
  return items.length && h("section", attributes, h("h3", title, count), paged(items, draw, size));
}

const shortSection = (title, items, draw, id) => section(title, items, draw, { id }, 8);

const datasetEntry = (dataset, note) =>
  h("a.entry", { href: hrefOf(dataset), title: dataset.name, "data-node": dataset.id },
    emblem(dataset), titles(dataset),
    leftBehindMark(dataset), stateChip(dataset), note && h("span.size", note));

const labelChips = (node) => h(".chips", notesOn(node).labels.map(labelChip));

const columnEntry = (column) =>
  h("a.entry.plain.labelled", { href: hrefOf(column), title: column.field },
    h("span.line",
      columnName(column),
      lockMark(column),
      leftBehindMark(column),
      h("span.extras", h("span.type", column.type.toLowerCase()))),
    labelChips(column));

const figure = (value, caption) => h(".figure", h("strong", value), h("span", caption));

function nodeName(node) {
  const attributes = { href: hrefOf(node), title: fullName(node), "data-node": node.id };
  const [title] = heading(node.dataset);
  return isColumn(node)
    ? h("a.node", attributes, h("span.owner", `${title}.`), h("wbr"), node.field)
    : h("a.node", attributes, title);
}

function hopEntry([edge, distance], direction) {
  const { job, kind, expression, location } = edge;
  const [far, near] = [direction.far(edge), direction.near(edge)];
  const staysMasked = direction === DOWN && kind !== "masked" && scene.traced.masked.has(far);
  const decidesRows = isColumn(edge.source) && !isColumn(edge.target);
  const relation = direction === DOWN ? "from " : decidesRows ? "decides the rows of " : "into ";
  const nearHome = namesakes(near.dataset).length > 1 && ` (${heading(near.dataset)[1]})`;
  return h(`.hop.${tone(kind)}${isAside(edge) ? ".aside" : ""}`,
    h("span.distance", { title: `${counted(distance, "hop")} away` }, String(distance)),
    h("",
      h(".endpoints",
        nodeName(far),
        leftBehindMark(far),
        lockMark(far),
        kind !== "feeds" && h("span.chip.kind", kind)),
      expression && h("pre", expression),
      h("p.whence", heading(far.dataset)[1], distance > 1 && [" · ", relation, nodeName(near), nearHome]),
      staysMasked &&
        h("p.stays-masked", `${scene.traced.root.field} is masked on every way here`),
      h("p.job", job, location && ` · ${location}`)));
}

const NOT_TABLES = new Set(["chart", "dashboard", "exposure"]);

/** Counts the other datasets that the hops reach. Those that carry values are listed first. */
function hopSection(title, hops, direction) {
  if (!hops.size) return null;
  const ends = [...new Set([...hops.keys()].map(direction.far))]
    .filter((end) => end !== scene.selected);
  const others = new Set(ends.map((end) => end.dataset));
  others.delete(scene.selected.dataset);
  const nouns = Map.groupBy(others, ({ type }) => (NOT_TABLES.has(type) ? type : "table"));
  const columns = ends.filter(isColumn).length;
  const extent = present([
    [...nouns].map(([noun, some]) => counted(some.length, noun)).join(", "),
    columns && counted(columns, "column"),
    counted(hops.size, "edge"),
  ]);
  const listed = [...hops].sort(([a], [b]) => isAside(a) - isAside(b));
  const firstAside = listed.find(([edge]) => isAside(edge));
  return h("section", { id: title.toLowerCase() },
    h("h3", title, h("span.count", number(others.size))),
    h("p.extent", extent.join(" · ")),
    paged(listed, (hop) => [
      hop === firstAside && h("h4", "Only through filters and joins"),
      hopEntry(hop, direction),
    ]));
}

/** Why a trace is empty, which a narrowed one must not put down to the lineage. */
function whyEmpty({ root, isShortened }) {
  if (isShortened) return "No edge is within this depth.";
  const hasEdges = UP.edges(root).length || DOWN.edges(root).length;
  return hasEdges ? "Only filters and joins are known here." : "No edge is known here.";
}

const stopEntry = ([node, job, reason]) =>
  h(".hop.stopped", h("span.distance", icon("stop")),
    h("", h(".endpoints", nodeName(node)), h("p.reason", withCode(reason)), h("p.job", job)));

function runEntry(run) {
  const count = run.rowsWritten === null ? "" : counted(run.rowsWritten, "row");
  return h(".entry.plain", { title: run.job },
    resultBadge(run), moment(run.started), h("span.type", count || duration(run.seconds)));
}

function details({ root, up, down, stopped }) {
  const { dataset } = root;
  const { description, labels, leftBehind } = notesOn(root);
  const stops = stopped.flatMap((node) => notesOn(node).stops.map((stop) => [node, ...stop]));
  const runs = [...runsById.values()].filter((run) => run.outputs.includes(root.id)).reverse();
  const close = { href: hrefOf(undefined), "aria-label": "Clear the selection" };
  return [
    h("header",
      h("a.tool.close", close, icon("close")),
      h("p.eyebrow", isColumn(root) ? "column" : root.type ?? "dataset"),
      h("h2", root.field ?? heading(dataset)[0]),
      h("p", h("a", { href: hrefOf(dataset) }, dataset.name)),
      h("p.job", dataset.namespace),
      h(".chips", isColumn(root) && root.type && h("span.chip", root.type), labels.map(labelChip)),
      lockMark(root) && h("p.description.explained", lockMark(root), MASKED),
      leftBehind && h("p.description", "Left behind: no longer filled, and not known to be dropped."),
      description && h("p.description", description)),
    stateSection(dataset),
    section("Gaps", gapsOf.get(dataset) ?? [], gapNote),
    hopSection("Upstream", up, UP),
    hopSection("Downstream", down, DOWN),
    section("Stops", stops, stopEntry, { id: "stops" }),
    !up.size && !down.size && !stops.length && h("section", h("p", whyEmpty(scene.traced))),
    section("Columns", root.columns ?? [], columnEntry),
    section("Runs", runs, runEntry),
  ];
}

/** Each list is one stop for Tab, which puts its "Show more" next. The arrow keys reach the rest. */
function shortenTabOrder() {
  for (const part of byId("panel").querySelectorAll("section")) {
    for (const link of [...part.querySelectorAll("a")].slice(1)) link.tabIndex = -1;
  }
}

function drawPanel() {
  fill(byId("panel"), scene.selected ? details(scene.traced) : overviewOf(place.group));
  restorePanelPlace();
  shortenTabOrder();
}

byId("panel").addEventListener("click", shortenTabOrder);
