// The drawing: cards in HTML, over edges in SVG.

let scene;
let layout;

for (const [name, pixels] of Object.entries(SIZE)) {
  canvas.style.setProperty(`--${name}`, `${pixels}px`);
}

const elementOf = (node) => canvas.querySelector(`[data-node="${node.id}"]`);
const mark = (name, title) => h(`span.mark.${name}`, { title, role: "img" }, icon(name));
const leftBehindMark = (node) =>
  notesOn(node).leftBehind && mark("left", "Left behind: no longer filled");
const labelChip = (label) => h("span.chip.label", { title: label }, label.replace(/:(true)?(?=$| \(masked\)$)/, ""));

function nodeLink(selector, node, ...children) {
  const attributes = {
    href: hrefOf(node),
    title: fullName(node),
    draggable: false,
    tabindex: isColumn(node) ? -1 : 0,
    "data-node": node.id,
    "aria-current": node === scene.selected ? "true" : null,
  };
  return h(selector + (scene.lit.has(node) ? ".lit" : ""), attributes, children);
}

function columnRow(column) {
  const { labels, stops } = notesOn(column);
  const values = columnEdgesInto(column).filter((edge) => VALUE_KINDS.has(edge.kind));
  const isMasked = scene.traced?.masked.has(column) ||
    (values.length && values.every((edge) => edge.kind === "masked"));
  return nodeLink("a.row", column,
    h("span.name", column.field),
    labels.slice(0, 1).map(labelChip),
    isMasked && mark("lock", "Masked"),
    leftBehindMark(column),
    stops.length && mark("stop", stops.map(([job, reason]) => `${job}: ${reason}`).join("\n")),
    h("span.type", column.type.toLowerCase()));
}

function foldButton(dataset, hidden) {
  const onclick = () => {
    const before = layout.boxes.get(dataset);
    if (!unfolded.delete(dataset)) unfolded.add(dataset);
    drawScene(scene);
    const after = layout.boxes.get(dataset);
    pan((before.left - after.left) * camera.scale, (before.top - after.top) * camera.scale);
    elementOf(dataset).parentElement.querySelector(".fold").focus({ preventScroll: true });
  };
  const attributes = { onclick, tabindex: -1, "aria-expanded": !hidden };
  return h("button.fold", attributes, hidden ? counted(hidden, "more column") : "Show fewer");
}

function card([dataset, { columns, folds, left, top, height }]) {
  const [title, home] = heading(dataset);
  const element = h(`.card.${role(dataset)}`, { role: "group", "aria-label": dataset.name },
    nodeLink("a.head", dataset,
      emblem(dataset),
      h("span.titles", h("strong", title), h("small", home)),
      leftBehindMark(dataset),
      gapsOf.has(dataset) && mark("gap", "Its lineage has gaps"),
      failuresOf.has(dataset) && mark("failure", "Its last run failed")),
    columns.length && h(".rows", columns.map(columnRow)),
    folds && foldButton(dataset, dataset.columns.length - columns.length));
  element.classList.toggle("chosen", dataset === scene.selected?.dataset);
  element.classList.toggle("failing", failuresOf.has(dataset));
  Object.assign(element.style, { left: `${left}px`, top: `${top}px`, height: `${height}px` });
  return element;
}

function arrow(edge) {
  const { source, target, job, kind, expression } = edge;
  const { line, tip } = layout.route(edge);
  return svg("g", { class: `arrow ${tone(kind)}`, "data-endpoints": `${source.id} ${target.id}` },
    svg("title", {}, present([kind, expression, job]).join("\n")),
    svg("path", { class: "line", d: line }),
    svg("path", { class: "tip", d: tip }));
}

function drawScene(next) {
  scene = next;
  layout = layOut(scene);
  const inReadingOrder = [...layout.boxes].sort(([, a], [, b]) => a.left - b.left || a.top - b.top);
  fill(byId("cards"), inReadingOrder.map(card));
  fill(byId("arrows"), scene.edges.map(arrow));
  byId("stage").classList.toggle("tracing", Boolean(scene.selected && isColumn(scene.selected)));
}

function frameScene() {
  const node = scene.selected ?? scene.around;
  const middle = node && layout.boxes.get(node.dataset).left + SIZE.card / 2;
  frame(layout, node ? { x: middle, y: layout.level(node) } : { x: 0, y: 0 });
}

/** Says what the picture leaves out. */
function noticeOf({ shown, reached, around }) {
  if (place.missing) return `${place.missing} is not in this report.`;
  if (!datasets.length) return "No datasets yet. They appear once a run has completed.";
  if (around) {
    return `Around ${shortName(around)}: ${shown.length} of ${counted(datasets.length, "dataset")}.` +
      " Search to go elsewhere.";
  }
  if (reached === shown.length) return "";
  return `${shown.length} of ${counted(reached, "dataset")} are drawn. The details list them all.`;
}

/** Pointing at a node, on a card or in the details, picks out its edges. */
function spotlight({ target }) {
  const id = target.closest("[data-node]")?.dataset.node;
  for (const element of byId("arrows").querySelectorAll(".hot")) element.classList.remove("hot");
  for (const element of id ? byId("arrows").querySelectorAll(`[data-endpoints~="${id}"]`) : []) {
    element.classList.add("hot");
  }
}

byId("graph").addEventListener("pointerover", spotlight);
byId("graph").addEventListener("focusin", spotlight);
