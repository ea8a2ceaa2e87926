// The details beside the graph: an overview, or the selection hop by hop.

function section(title, items, draw, attributes = {}) {
  const count = h("span.count", number(items.length));
  return items.length && h("section", attributes, h("h3", title, count), paged(items, draw));
}

function datasetEntry(dataset) {
  const [title, home] = heading(dataset);
  return h("a.entry", { href: hrefOf(dataset), title: dataset.name, "data-node": dataset.id },
    emblem(dataset), h("span.titles", h("strong", title), h("small", home)),
    leftBehindMark(dataset));
}

const columnEntry = (column) =>
  h("a.entry.plain", { href: hrefOf(column) },
    h("span.name", column.field),
    notesOn(column).labels.map(labelChip),
    leftBehindMark(column),
    h("span.type", column.type.toLowerCase()));

const figure = (value, caption) => h(".figure", h("strong", value), h("span", caption));

function overview() {
  const jobs = new Set(feeds.map((edge) => edge.job));
  return [
    h("header", h("h2", "Overview"), h("p", "Select a column to trace it both ways.")),
    h(".figures",
      figure(number(datasets.length), "datasets"),
      figure(number(nodes.length - datasets.length), "columns"),
      figure(number(jobs.size), "jobs")),
    section("Failing", failures, failureNote),
    section("Gaps", gaps, gapNote),
    section("Datasets", datasets, datasetEntry),
  ];
}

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
  return h(`.hop.${tone(kind)}`,
    h("span.distance", { title: `${counted(distance, "hop")} away` }, String(distance)),
    h("",
      h(".endpoints",
        nodeName(far),
        leftBehindMark(far),
        staysMasked && mark("lock", "Masked on every way here"),
        kind !== "feeds" && h("span.chip.kind", kind)),
      expression && h("pre", expression),
      h("p.whence", heading(far.dataset)[1], distance > 1 && [" · ", relation, nodeName(near)]),
      h("p.job", job, location && ` · ${location}`)));
}

const stopEntry = ([node, job, reason]) =>
  h(".hop.stopped", h("span.distance", icon("stop")),
    h("", h(".endpoints", nodeName(node)), h("p.reason", reason), h("p.job", job)));

function runEntry(run) {
  const count = run.rowsWritten === null ? "" : counted(run.rowsWritten, "row");
  return h(".entry.plain", { title: run.job },
    resultBadge(run), startTime(run), h("span.type", count || duration(run.seconds)));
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
      leftBehind && h("p.description", "Left behind: no longer filled, and not known to be dropped."),
      description && h("p.description", description)),
    section("Failing", failuresOf.get(dataset) ?? [], failureNote),
    section("Gaps", gapsOf.get(dataset) ?? [], gapNote),
    section("Upstream", [...up], (hop) => hopEntry(hop, UP), { id: "upstream" }),
    section("Downstream", [...down], (hop) => hopEntry(hop, DOWN), { id: "downstream" }),
    section("Stops", stops, stopEntry, { id: "stops" }),
    !up.size && !down.size && !stops.length && h("section", h("p", "No edge is known here.")),
    section("Columns", root.columns ?? [], columnEntry),
    section("Runs", runs, runEntry),
  ];
}

function drawPanel() {
  fill(byId("panel"), scene.selected ? details(scene.traced) : overview()).scrollTop = 0;
}
