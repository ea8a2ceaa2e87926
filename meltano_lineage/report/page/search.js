// Search over datasets, columns and labels. Every word must match; the closest names lead.

const MOST_RESULTS = 40;
const [searchBox, resultList] = [byId("search"), byId("results")];
let searchTexts;
let matches = [];
let active = 0;

function searchText(node) {
  const labels = contents.notes[node.id]?.labels ?? [];
  return `${fullName(node)} ${isColumn(node) ? "" : node.namespace} ${labels.join(" ")}`.toLowerCase();
}

function search(query) {
  const words = present(query.toLowerCase().split(/\s+/));
  if (!words.length) return datasets;
  searchTexts ??= nodes.map(searchText);
  const last = words.at(-1);
  const ranks = [[], [], [], [], [], []];
  for (const node of nodes) {
    const text = searchTexts[node.id];
    if (!words.every((word) => text.includes(word))) continue;
    const own = (node.field ?? heading(node)[0]).toLowerCase();
    const closeness = own === last || last.endsWith(`.${own}`) ? 0 : own.includes(last) ? 1 : 2;
    ranks[2 * closeness + Number(isColumn(node))].push(node);
  }
  return ranks.flat();
}

function resultRow(node, index) {
  const [title, home] = heading(node.dataset);
  const attributes = { id: `result-${index}`, role: "option", onclick: () => choose(node) };
  return h(".entry", attributes,
    isColumn(node) ? h("span.emblem", icon("column")) : emblem(node),
    h("span.titles",
      h("strong", node.field ?? title),
      h("small", isColumn(node) ? `${title} · ${home}` : home)),
    notesOn(node).labels.map(labelChip));
}

function showResults() {
  const found = search(searchBox.value);
  matches = found.slice(0, MOST_RESULTS);
  fill(resultList,
    matches.map(resultRow),
    !found.length && h("p", "Nothing matches."),
    found.length > matches.length && h("p", `${number(found.length - matches.length)} more. Keep typing.`));
  openResults(true);
  activate(0);
}

function openResults(isOpen) {
  resultList.hidden = !isOpen;
  searchBox.setAttribute("aria-expanded", isOpen);
}

function activate(index) {
  byId(`result-${active}`)?.removeAttribute("aria-selected");
  active = clamp(index, 0, matches.length - 1);
  byId(`result-${active}`)?.setAttribute("aria-selected", true);
  byId(`result-${active}`)?.scrollIntoView({ block: "nearest" });
  searchBox.setAttribute("aria-activedescendant", `result-${active}`);
}

function choose(node) {
  searchBox.value = "";
  searchBox.blur();
  go({ view: "graph", node });
}

const SEARCH_KEYS = {
  ArrowDown: () => activate(active + 1),
  ArrowUp: () => activate(active - 1),
  Enter: () => matches.length && choose(matches[active]),
  Escape: () => searchBox.blur(),
};

searchBox.addEventListener("input", showResults);
searchBox.addEventListener("focus", showResults);
searchBox.addEventListener("blur", () => openResults(false));
searchBox.addEventListener("keydown", (event) => {
  event.stopPropagation();
  if (event.isComposing || !SEARCH_KEYS[event.key]) return;
  event.preventDefault();
  SEARCH_KEYS[event.key]();
});
// Pressing on a result must not take the focus, which would close the list before the click.
resultList.addEventListener("mousedown", (event) => event.preventDefault());
