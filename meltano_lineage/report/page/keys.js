// The keyboard, and the controls that its keys stand for.

const ZOOM_STEP = 1.25;
const PAN_STEP = 80;
const DEPTHS = [1, 2, 3, 4, 5, 6, Infinity];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

/** Focuses the nearest row that way. Sideways, a traced row wins over any other. */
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
    const isAside = dx && !stop.matches(".lit");
    const distance = Math.abs(across) * 1e6 + (isAside ? 1e5 : 0) + Math.abs(down);
    if (distance < least) [closest, least] = [stop, distance];
  }
  focusOn(closest);
}

function focusOn(element) {
  if (!element) return;
  element.focus({ preventScroll: true });
  bringIntoView(element);
}

const ANYWHERE = {
  "/": () => searchBox.focus(),
  "?": () => byId("keys").showModal(),
  g: () => go({ view: "graph" }),
  r: () => go({ view: "runs" }),
  t: switchTheme,
};
const ON_THE_GRAPH = {
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: () => frame(layout),
  "[": () => go({ depth: DEPTHS.findLast((depth) => depth < place.depth) ?? place.depth }),
  "]": () => go({ depth: DEPTHS.find((depth) => depth > place.depth) ?? Infinity }),
  Escape: () => go({ node: undefined }),
};

function actionFor({ key, shiftKey, target }) {
  if (place.view !== "graph") return ANYWHERE[key];
  if (!ARROWS[key]) return ANYWHERE[key] ?? ON_THE_GRAPH[key];
  if (target.closest("select, #panel")) return undefined;
  const [dx, dy] = ARROWS[key];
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
