// Draws the place that the URL names, now and whenever it changes.

function drawDepth() {
  const depths = [...new Set([...DEPTHS, place.depth])].sort((a, b) => a - b);
  const option = (depth) => new Option(depth === Infinity ? "All" : counted(depth, "hop"), depth);
  fill(byId("depth"), depths.map(option)).value = place.depth;
  byId("depth").parentElement.hidden = !scene.selected;
  byId("values").checked = place.valuesOnly;
  byId("values").parentElement.hidden = !tracesColumn();
}

function drawGraph() {
  const keepsFocus = document.activeElement.matches("body, #graph a");
  if (!place.node && (place.group || datasets.length > MOST_CARDS)) drawGroups();
  else drawScene(sceneAt(place));
  drawPanel();
  drawDepth();
  drawNotice();
  frameScene();
  if (keepsFocus && place.node) elementOf(place.node).focus({ preventScroll: true });
}

function draw() {
  place = readPlace();
  document.title = place.node ? `${shortName(place.node)} · Lineage` : "Lineage";
  for (const [view, id] of [["graph", "graph"], ["runs", "history"]]) {
    byId(id).hidden = view !== place.view;
    byId(`${view}-tab`).href = hrefTo({ view, job: undefined });
    byId(`${view}-tab`).ariaCurrent = view === place.view ? "page" : null;
  }
  drawHealth();
  drawWritten();
  if (place.view === "runs") drawHistory();
  else drawGraph();
}

for (const element of document.querySelectorAll("[data-icon]")) {
  element.prepend(icon(element.dataset.icon));
}
addEventListener("hashchange", draw);
setInterval(drawWritten, 60e3);
draw();
