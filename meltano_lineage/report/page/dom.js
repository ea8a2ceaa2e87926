// Building elements. Text only ever enters the page as a text node or an attribute's value.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter(Boolean);

/** `h("a.link", {href}, "text", child)`. Attributes are optional; empty children are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("arrows").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

const RING = "M2 8a6 6 0 1 0 12 0A6 6 0 1 0 2 8";
const ICONS = {
  lineage: "M1.5 6.5h3v3h-3zM11.5 2h3v3h-3zM11.5 11h3v3h-3zM4.5 8c4 0 3-4.5 7-4.5M4.5 8c4 0 3 4.5 7 4.5",
  source: "M3 4c0-2.7 10-2.7 10 0S3 6.7 3 4v8c0 2.7 10 2.7 10 0V4M3 8c0 2.7 10 2.7 10 0",
  table: "M2 3h12v10H2zM2 6.5h12M6.5 6.5V13",
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
  chart: "M3.5 13V9M8 13V3M12.5 13V6.5",
  dashboard: "M2.5 2.5h4v6h-4zM9.5 2.5h4v3h-4zM2.5 11.5h4v2h-4zM9.5 8.5h4v5h-4z",
  column: "M5 2.5h6v11H5zM5 6h6",
  search: "M2.5 7a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M10.5 10.5 14 14",
  keyboard: "M1.5 4h13v8.5h-13zM4.5 7h.1M8 7h.1M11.5 7h.1M5.5 10h5",
  contrast: `${RING}M8 2v12M8 5.5h5.3M8 8h6M8 10.5h5.3`,
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  close: "m4 4 8 8M12 4l-8 8",
  chevron: "m6 4 4 4-4 4",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  stop: `${RING}M3.8 12.2l8.4-8.4`,
  left: "M2 3h12v3H2zM3 6v7h10V6M6.5 9h3",
  failure: `${RING}M6 6l4 4M10 6l-4 4`,
  success: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  running: `${RING}M8 5v3l2 1.5`,
  warning: `${RING}M8 5v3.5M8 10.9v.1`,
  gap: "M8 2.5 14 13H2zM8 6.8v2.4M8 11.2v.1",
};

const icon = (name) =>
  svg("svg", { class: `icon ${name}-icon`, viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: ICONS[name] }));

const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** In letters: a name's start and end, what leads up to a difference, and a part too short to clip. */
const CLIP = { start: 8, end: 12, lead: 4, whole: 5 };

const firstDifference = (letters, rival) => [...rival, null].findIndex((letter, at) => letter !== letters[at]);

/** Where the parts of a name begin: its last difference or else its end, and differences before that. */
function partStarts(letters, rivals) {
  const differences = (some) => some.map((rival) => firstDifference(letters, rival)).sort((a, b) => a - b);
  const start = letters.slice(0, CLIP.start).join("");
  const latest = differences(rivals.filter((rival) => rival.startsWith(start))).at(-1);
  const last = latest === undefined ? letters.length - CLIP.end : Math.max(latest - CLIP.lead, CLIP.start);
  // The last part does not tell it from rivals that have the same.
  const shown = letters.slice(last, last + CLIP.whole).join("");
  const earlier = differences(rivals.filter((rival) => rival.includes(shown)))
    .filter((at) => at > 1 && at < last);
  return [0, ...[...new Set(earlier)].slice(-2), last];
}

/** One line that gives up letters for want of room, and keeps those that tell it from its `rivals`. */
function clipped(selector, text, rivals) {
  const letters = [...text];
  if (letters.length < CLIP.start + CLIP.end) return h(selector, text);
  const starts = partStarts(letters, rivals.filter((rival) => rival !== text));
  const parts = starts.map((start, at) => letters.slice(start, starts[at + 1]));
  return h(`${selector}.clipped`,
    parts.map((part) => h(part.length > CLIP.whole ? "span.long" : "span", part.join(""))));
}

const showMore = (left) => `Show more (${number(left)} left)`;

/** The first items as elements, then a button that brings the next ones and keeps the focus. */
function paged(items, draw, size = 50) {
  let shown = 0;
  const nextPage = () => present(items.slice(shown, (shown += shown ? Math.max(size, 50) : size)).map(draw));
  const onclick = ({ currentTarget: button }) => {
    const page = nextPage();
    button.before(...page);
    if (shown < items.length) return fill(button, showMore(items.length - shown));
    if (button === document.activeElement) {
      const heir = page[0].querySelector("a, summary") ?? page[0];
      if (heir.tabIndex < 0) heir.tabIndex = -1;
      heir.focus();
    }
    button.remove();
  };
  const first = nextPage();
  if (shown >= items.length) return first;
  return [...first, h("button.more", { onclick }, showMore(items.length - shown))];
}

function append(lists, key, item) {
  if (lists.has(key)) lists.get(key).push(item);
  else lists.set(key, [item]);
}
