// Search over datasets, columns, labels and jobs. Every word must match; the closest names lead.

const RESULTS_AT_ONCE = 40;
const [searchBox, resultList] = [byId("search"), byId("results")];
let searchTexts;
let matches = [];
let listed = 0;
let active = 0;

function searchText(node) {
  const labels = contents.notes[node.id]?.labels ?? [];
  const qualified = `${node.dataset.namespace}/${fullName(node).replace(/^\//, "")}`;
  return `${qualified}\n${labels.join(" ")}`.toLowerCase();
}

const jobText = (job) => [`${job.namespace}/${job.job}`, ...meltanoJobsOf(job)].join("\n").toLowerCase();

function search(query) {
  const words = present(query.toLowerCase().split(/\s+/));
  if (!words.length) return datasets;
  searchTexts ??= nodes.map(searchText);
  const last = words.at(-1);
  const whole = `${words.join(" ")}\n`;
  const ranks = Array.from({ length: 8 }, () => []);
  for (const node of nodes) {
    const text = searchTexts[node.id];
    if (!words.every((word) => text.includes(word))) continue;
    const own = (node.field ?? heading(node)[0]).toLowerCase();
    const isOwn = own === last || last.endsWith(`.${own}`);
    const closeness = [text.startsWith(whole), isOwn, own.includes(last), true].indexOf(true);
    ranks[2 * closeness + Number(isColumn(node))].push(node);
  }
  const named = topJobs.filter((job) => words.every((word) => jobText(job).includes(word)));
  return [...new Set([ranks.slice(0, 4), named, named.map(tablesOf), ranks.slice(4)].flat(2))];
}

const jobRow = (job, attributes) =>
  h(".entry", attributes,
    h("span.emblem", icon("running")),
    h("span.titles",
      clipped("strong", job.job, topJobs.map((each) => each.job)),
      h("small", ["job", job.namespace, ...meltanoJobsOf(job)].join(" · "))),
    resultBadge(job.runs[0]));

function resultRow(node, index) {
  const attributes = { id: `result-${index}`, role: "option", onclick: () => choose(node) };
  if (node.runs) return jobRow(node, attributes);
  const names = isColumn(node)
    ? h("span.titles", columnName(node, "strong"), h("small.whole", heading(node.dataset).join(" · ")))
    : titles(node);
  return h(".entry.labelled", attributes,
    h("span.line", isColumn(node) ? h("span.emblem", icon("column")) : emblem(node), names,
      stateChip(node)),
    labelChips(node));
}

/** Lists the next matches. Moving down past the last one does so too. */
function listMore() {
  const rows = matches.slice(listed, listed + RESULTS_AT_ONCE)
    .map((match, at) => resultRow(match, listed + at));
  listed += rows.length;
  resultList.querySelector(".more")?.remove();
  resultList.append(...rows);
  if (listed === matches.length) return;
  const attributes = { onclick: listMore, tabindex: -1 };
  resultList.append(h("button.more", attributes, showMore(matches.length - listed)));
}

function showResults() {
  [matches, listed] = [search(searchBox.value), 0];
  fill(resultList, !matches.length && h("p", "Nothing matches."));
  listMore();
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
  if (active === listed) listMore();
  byId(`result-${active}`)?.setAttribute("aria-selected", true);
  byId(`result-${active}`)?.scrollIntoView({ block: "nearest" });
  searchBox.setAttribute("aria-activedescendant", `result-${active}`);
}

function choose(node) {
  searchBox.value = "";
  searchBox.blur();
  go(node.runs ? { view: "runs", job: node } : { view: "graph", node });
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
