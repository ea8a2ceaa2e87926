// Pan and zoom, by wheel, drag and pinch.

const SCALES = { least: 0.05, legible: 0.62, fitted: 1.1, most: 2.5 };
const MARGIN = { x: 28, y: 60 };
const DRAG_PIXELS = 4;
const SMALL_RESIZE = 0.25;

const canvas = byId("canvas");
const camera = { x: 0, y: 0, scale: 1 };
/** The canvas's size and the scale when the drawing was last framed. */
let framed = {};
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

function look(x, y, scale = camera.scale) {
  Object.assign(camera, { x, y, scale });
  byId("world").style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  canvas.style.backgroundPosition = `${x}px ${y}px`;
  byId("scale").value = `${Math.round(scale * 100)}%`;
}

const pan = (dx, dy) => look(camera.x + dx, camera.y + dy);

/** Keeps one point of the canvas still: by default, its middle. */
function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = clamp(camera.scale * factor, SCALES.least, SCALES.most);
  const ratio = scale / camera.scale;
  look(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}

/** Shows the whole drawing. With a `focus`, text stays legible and what overflows is far from it. */
function frame({ width, height }, focus) {
  const room = { x: canvas.clientWidth - 2 * MARGIN.x, y: canvas.clientHeight - 2 * MARGIN.y };
  const least = focus ? SCALES.legible : SCALES.least;
  const scale = clamp(Math.min(room.x / width, room.y / height), least, SCALES.fitted);
  const offset = (axis, length) => {
    const spare = room[axis] - length * scale;
    const fits = spare >= 0 || !focus;
    return MARGIN[axis] + (fits ? spare / 2 : clamp(room[axis] / 2 - focus[axis] * scale, spare, 0));
  };
  look(Math.round(offset("x", width)), Math.round(offset("y", height)), scale);
  framed = { width: canvas.clientWidth, height: canvas.clientHeight, scale };
}

/** Only after a large change of size, and never once the reader has zoomed. */
function needsFraming() {
  const growth = [canvas.clientWidth / framed.width, canvas.clientHeight / framed.height];
  return camera.scale === framed.scale && growth.some((ratio) => Math.abs(ratio - 1) > SMALL_RESIZE);
}

function bringIntoView(element) {
  const [box, view] = [element.getBoundingClientRect(), canvas.getBoundingClientRect()];
  pan(
    clamp(0, view.left + MARGIN.x - box.left, view.right - MARGIN.x - box.right),
    clamp(0, view.top + MARGIN.y - box.top, view.bottom - MARGIN.y - box.bottom),
  );
}

function onCanvas({ clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { x, y } = onCanvas(event);
  // A pinch on a trackpad arrives as small steps with Ctrl held.
  const steps = clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -120, 120);
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(-event.deltaX, 0);
  else zoom(Math.exp(-steps / 600), x, y);
}, { passive: false });

const pointers = new Map();

canvas.addEventListener("pointerdown", (event) => {
  if (event.button === 0) pointers.set(event.pointerId, onCanvas(event));
});

canvas.addEventListener("pointermove", (event) => {
  const [was, now] = [pointers.get(event.pointerId), onCanvas(event)];
  if (!was) return;
  const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
  if (!canvas.hasPointerCapture(event.pointerId) && apart(was, now) < DRAG_PIXELS) return;
  // Once captured, the pointer's click goes to the canvas, and not to the column it began on.
  canvas.setPointerCapture(event.pointerId);
  const other = [...pointers.values()].find((point) => point !== was);
  if (other) zoom(apart(now, other) / (apart(was, other) || 1), other.x, other.y);
  else pan(now.x - was.x, now.y - was.y);
  pointers.set(event.pointerId, now);
});

for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, (event) => pointers.delete(event.pointerId));
}
