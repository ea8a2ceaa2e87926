// The keyboard, and the controls that its keys stand for.

const ZOOM_STEP = 1.25;
const PAN_STEP = 80;
const DEPTHS = [1, 2, 3, 4, 5, 6, Infinity];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Focuses the nearest row that way. Sideways, one on a value's path wins, then any traced one. */
function moveFocus(dx, dy) {
  const stops = [...canvas.querySelectorAll(".head, .row, .fold")];
  if (!stops.includes(document.activeElement)) {
    return focusOn(scene.selected ? elementOf(scene.selected) : stops[0]);
  }
  const from = document.activeElement.getBoundingClientRect();
  let [closest, least] = [null, Infinity];
  for (const stop of stops) {
    const { left, top } = stop.getBoundingClientRect();
    const [across, down] = [Math.round(left - from.left), Math.round(top - from.top)];
    if (dx ? across * dx <= 0 : across !== 0 || down * dy <= 0) continue;
    const rank = dx ? [".lit:not(.aside)", ".lit", "*"].findIndex((kind) => stop.matches(kind)) : 0;
    const distance = Math.abs(across) * 1e6 + rank * 1e5 + Math.abs(down);
    if (distance < least) [closest, least] = [stop, distance];
  }
  focusOn(closest);
}

function focusOn(element) {
  if (!element) return;
  element.focus({ preventScroll: true });
  bringIntoView(element);
}

/** Up and down in the details go from link to link. Past either end, the keys scroll. */
function stepInPanel(from, dy) {
  const stops = [...byId("panel").querySelectorAll("a[href], button, summary, [tabindex]")]
    .filter((stop) => stop.checkVisibility());
  const next = dy && stops[stops.indexOf(from) + dy];
  return next && (() => next.focus());
}

function focusShowMore() {
  const buttons = [...document.querySelectorAll("main .more")].filter((each) => each.checkVisibility());
  const follows = (button) =>
    document.activeElement.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_FOLLOWING;
  (buttons.find(follows) ?? buttons[0])?.focus();
}

/** One step less than the trace reaches, so that each press shows less. */
function lessenDepth() {
  const { up, down } = scene.traced;
  const reach = Math.max(...[up, down].map((hops) => [...hops.values()].at(-1) ?? 0));
  go({ depth: DEPTHS.findLast((depth) => depth < reach) ?? place.depth });
}

const ANYWHERE = {
  "/": () => searchBox.focus(),
  "?": () => byId("keys").showModal(),
  g: () => go({ view: "graph" }),
  r: () => go({ view: "runs" }),
  m: focusShowMore,
  t: switchTheme,
};
const ON_THE_GRAPH = {
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: () => frame(layout),
  "[": () => scene.selected && lessenDepth(),
  "]": () => scene.selected && go({ depth: DEPTHS.find((depth) => depth > place.depth) ?? Infinity }),
  v: () => tracesColumn() && go({ valuesOnly: !place.valuesOnly }),
  Escape: () => go({ node: undefined, group: place.group?.whole }),
};

function actionFor({ key, shiftKey, target }) {
  if (place.view !== "graph") return ANYWHERE[key];
  if (!ARROWS[key]) return ANYWHERE[key] ?? ON_THE_GRAPH[key];
  if (target.closest("select")) return undefined;
  const [dx, dy] = ARROWS[key];
  if (target.closest("#panel")) return stepInPanel(target, dy);
  return shiftKey ? () => pan(-dx * PAN_STEP, -dy * PAN_STEP) : () => moveFocus(dx, dy);
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

canvas.addEventListener("keyup", ({ key, target }) => {
  if (key === "Tab") bringIntoView(target);
});

byId("zoom-in").onclick = ON_THE_GRAPH["+"];
byId("zoom-out").onclick = ON_THE_GRAPH["-"];
byId("fit").onclick = ON_THE_GRAPH[0];
byId("help").onclick = ANYWHERE["?"];
byId("theme").onclick = switchTheme;
byId("depth").onchange = ({ target }) => go({ depth: Number(target.value) });
byId("values").onchange = ({ target }) => go({ valuesOnly: target.checked });
