// The drawing: cards in HTML, over edges in SVG.

let scene;
let layout;

for (const [name, pixels] of Object.entries(SIZE)) {
  canvas.style.setProperty(`--${name}`, `${pixels}px`);
}

const elementOf = (node) => canvas.querySelector(`[data-node="${node.id}"]`);
const tracesColumn = () => Boolean(scene.selected && isColumn(scene.selected));
const mark = (name, title) => h(`span.mark.${name}`, { title, role: "img" }, icon(name));
const leftBehindMark = (node) =>
  notesOn(node).leftBehind && mark("left", "Left behind: no longer filled");
const labelChip = (label) =>
  h("span.chip.label", { title: label }, label.replace(/:(true)?(?=$| \(masked\)$)/, ""));
const MASKED = "Masked: every known way into this column hides the original values.";
const lockMark = (node) => isColumn(node) && isMasked(node) && mark("lock", MASKED);
const labelsChip = (labels) =>
  labels.length > 1
    ? h("span.chip.label", { title: labels.join("\n") }, counted(labels.length, "label"))
    : labels.map(labelChip);

/** Whether an edge of the trace only helps to decide rows, and carries no value to or from its root. */
const isAside = (edge) => Boolean(scene.traced) && !scene.traced.values.has(edge);

function nodeLink(selector, node, ...children) {
  const attributes = {
    href: hrefOf(node),
    title: fullName(node),
    draggable: false,
    tabindex: -1,
    "data-node": node.id,
    "aria-current": node === scene.selected ? "true" : null,
  };
  const light = !scene.lit.has(node) ? "" : scene.carrying?.has(node) === false ? ".lit.aside" : ".lit";
  return h(selector + light, attributes, children);
}

function columnRow(column) {
  const { labels, stops } = notesOn(column);
  return nodeLink("a.row", column,
    columnName(column),
    lockMark(column),
    leftBehindMark(column),
    stops.length && mark("stop", stops.map(([job, reason]) => `${job}: ${reason}`).join("\n")),
    h("span.extras", labelsChip(labels), h("span.type", column.type.toLowerCase())));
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
  const element = h(`.card.${role(dataset)}`, { role: "group", "aria-label": dataset.name },
    nodeLink("a.head", dataset,
      emblem(dataset),
      titles(dataset),
      leftBehindMark(dataset),
      gapsOf.has(dataset) && mark("gap", "Its lineage has gaps"),
      stateChip(dataset)),
    columns.length && h(".rows", columns.map(columnRow)),
    folds && foldButton(dataset, dataset.columns.length - columns.length));
  element.classList.toggle("chosen", dataset === scene.selected?.dataset);
  Object.assign(element.style, { left: `${left}px`, top: `${top}px`, height: `${height}px` });
  return element;
}

function arrow(edge) {
  const { source, target, job, kind, expression } = edge;
  const { line, tip } = layout.route(edge);
  const classes = present(["arrow", tone(kind), isAside(edge) && "aside"]).join(" ");
  return svg("g", { class: classes, "data-endpoints": `${source.id} ${target.id}` },
    svg("title", {}, present([kind, expression, job]).join("\n")),
    svg("path", { class: "line", d: line }),
    svg("path", { class: "tip", d: tip }));
}

function drawScene(next) {
  scene = next;
  layout = layOut(scene);
  const inReadingOrder = [...layout.boxes].sort(([, a], [, b]) => a.left - b.left || a.top - b.top);
  fill(byId("cards"), inReadingOrder.map(card));
  // The drawing is one stop for Tab; the arrow keys move within it.
  byId("cards").querySelector(".head")?.setAttribute("tabindex", 0);
  fill(byId("arrows"), scene.edges.map(arrow).reverse());
  byId("stage").classList.toggle("tracing", tracesColumn());
}

function frameScene() {
  const node = scene.selected;
  const middle = node && layout.boxes.get(node.dataset).left + SIZE.card / 2;
  frame(layout, node ? { x: middle, y: layout.level(node) } : { x: 0, y: 0 });
}

function drawMore() {
  widen(scene.traced.root);
  drawScene(sceneAt(place));
  drawNotice();
  frameScene();
  const next = byId("notice").querySelector("button") ?? elementOf(scene.traced.root);
  next.focus({ preventScroll: true });
}

function drawNotice() {
  const whole = h("a", { href: hrefTo({ depth: Infinity }) }, "Follow it all");
  fill(byId("notice"),
    noticeOf(scene),
    scene.edgesLeft && h("button", { onclick: drawMore }, "Draw more"),
    scene.traced?.isShortened && [h("span", "The trace goes on."), whole]);
}

/** Says what the picture leaves out. */
function noticeOf({ shown, reached, edges, edgesLeft, groups }) {
  if (place.missing) return `${place.missing} is not in this report.`;
  if (!datasets.length) return "No datasets yet. They appear once a run has completed.";
  if (groups) return groupsNotice(groups);
  if (!edgesLeft) return "";
  const part = reached > shown.length
    ? `${number(shown.length)} of ${counted(reached, "dataset")}`
    : `${number(edges.length)} of ${counted(edges.length + edgesLeft, "edge")}`;
  return `${part} are drawn. The details list them all.`;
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
addEventListener("resize", () => place.view === "graph" && needsFraming() && frameScene());
