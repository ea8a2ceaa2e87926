// With no selection: systems and schemas as cards, and beside them what stands out.

const MOST_GROUPS = 24;
const GROUP_ROWS = { opened: 16, other: 4 };

const hrefOfGroup = (group) => hrefTo({ view: "graph", node: undefined, group });
const groupEmblem = ({ members }) => emblem(members[0]);
const troubledIn = ({ members }) => members.filter(isTroubled);
const rankedGroups = (groups) => groups.toSorted((a, b) =>
  troubledIn(b).length - troubledIn(a).length || b.members.length - a.members.length);

/** What is inside a group, then what it exchanges data with. With no group, the whole graph. */
function groupsAround(opened) {
  if (!opened) return rankedGroups(schemas.length > MOST_GROUPS ? systems : schemas);
  const inside = new Set(schemasOf(opened));
  const outside = opened.parts.length ? systems : schemas;
  const neighbours = flowsAmong([...inside, ...outside.filter((each) => each !== opened)])
    .filter(({ source, target }) => inside.has(source) || inside.has(target))
    .sort((a, b) => b.count - a.count)
    .flatMap(({ source, target }) => [source, target]);
  return [...new Set([...rankedGroups([...inside]), ...neighbours])];
}

/** One chip for all that is wrong in a group, in the colour of the worst. */
function troubleChip(group) {
  const some = troubledIn(group);
  const states = byState(some);
  if (states.length < 2) return states.map(countChip);
  return h(`span.chip.${states[0][0]}`, `${number(some.length)} affected`);
}

function groupTitles(group) {
  const [title, home] = groupHeading(group);
  return h("span.titles", clipped("strong", title, groupNames), clipped("small", home, groupNames));
}

function groupBox(group) {
  const items = group.parts.length ? rankedGroups(group.parts) : ranked(group.members);
  const listed = items.slice(0, group === place.group ? GROUP_ROWS.opened : GROUP_ROWS.other);
  const counts = stateCounts(group.members);
  const height = cardHeight({ columns: listed, folds: true }) + (counts.length ? SIZE.row : 0);
  return { group, counts, listed, hidden: items.length - listed.length, width: SIZE.card, height };
}

const datasetRow = (dataset) =>
  h("a.row", { href: hrefOf(dataset), title: dataset.name, tabindex: -1, draggable: false },
    clipped("span.name", heading(dataset)[0], allTitles), stateChip(dataset));

const schemaRow = (schema) =>
  h("a.row", { href: hrefOfGroup(schema), title: schema.schema, tabindex: -1, draggable: false },
    clipped("span.name", groupHeading(schema)[0], groupNames),
    troubleChip(schema),
    h("span.type", number(schema.members.length)));

function groupCard({ group, counts, listed, hidden, left, top, height }) {
  const name = present([group.system, group.schema]).join("/");
  const link = { href: hrefOfGroup(group), draggable: false };
  const element = h(`.card.group.${role(group.members[0])}`, { role: "group", "aria-label": name },
    h("a.head", { ...link, title: name, tabindex: -1 },
      groupEmblem(group),
      groupTitles(group),
      h("span.size", { title: counted(group.members.length, "dataset") }, number(group.members.length))),
    counts.length && h(".states", counts),
    h(".rows", listed.map(group.parts.length ? schemaRow : datasetRow)),
    groupFoot(group, hidden, link));
  element.classList.toggle("chosen", group === place.group);
  Object.assign(element.style, { left: `${left}px`, top: `${top}px`, height: `${height}px` });
  return element;
}

function groupFoot(group, hidden, link) {
  const more = counted(hidden, group.parts.length ? "more schema" : "more dataset");
  if (group === place.group) return h("p.foot", hidden ? `${more} in the details` : "");
  return h("a.fold.foot", { ...link, tabindex: -1 }, hidden ? more : "Open");
}

function flowArrow({ source, target, count }, boxes, route) {
  const { line, tip } = route(boxes.get(source), boxes.get(target));
  const path = svg("path", { class: "line", d: line });
  const { x, y } = path.getPointAtLength(SPACING.layer / 2);
  path.style.strokeWidth = 1.5 + Math.log10(count);
  const [from, to] = [source, target].map((group) => groupHeading(group)[0]);
  return svg("g", { class: "arrow feeds flow" },
    svg("title", {}, `${from} → ${to}: ${counted(count, "link")} between datasets`),
    path,
    svg("path", { class: "tip", d: tip }),
    svg("text", { x, y: y - 7 }, number(count)));
}

/** Takes the place of `drawScene`. */
function drawGroups() {
  const around = groupsAround(place.group);
  const groups = around.slice(0, MOST_GROUPS);
  const boxes = new Map(groups.map((group) => [group, groupBox(group)]));
  const flows = flowsAmong(groups);
  const links = flows.map(({ source, target }) => [boxes.get(source), boxes.get(target)]);
  scene = { shown: [], edges: [], lit: new Set(), groups: around };
  layout = layered(boxes.values(), links);
  const inReadingOrder = [...boxes.values()].sort((a, b) => a.left - b.left || a.top - b.top);
  fill(byId("cards"), inReadingOrder.map(groupCard));
  byId("cards").querySelector(".head").tabIndex = 0;
  fill(byId("arrows"), flows.map((flow) => flowArrow(flow, boxes, layout.route)));
  byId("stage").classList.remove("tracing");
}

function groupsNotice({ length }) {
  if (length <= MOST_GROUPS) return "";
  return `${MOST_GROUPS} of ${counted(length, "group")} are drawn. The details list them all.`;
}

const groupEntry = (group, note = number(group.members.length)) =>
  h("a.entry", { href: hrefOfGroup(group) },
    groupEmblem(group), groupTitles(group), troubleChip(group), h("span.size", note));

const groupSection = (title, groups) =>
  section(title, rankedGroups(groups), (group) => groupEntry(group), { id: "groups" });

/** Its body is drawn when it is first opened. */
function disclosure(summary, body) {
  const ontoggle = ({ currentTarget: element }) =>
    element.children.length > 1 || element.append(h("", body()));
  return h("details.disclosure", { ontoggle }, h("summary.entry.plain", icon("chevron"), summary));
}

const nodeEntry = (node) =>
  h("a.entry", { href: hrefOf(node), title: fullName(node) },
    h("span.titles", h("strong", shortName(node)), h("small", heading(node.dataset)[1])));

/** Each label, with the datasets and columns that have or inherit it. */
function labelled() {
  const byLabel = new Map();
  for (const [id, { labels = [] }] of Object.entries(contents.notes)) {
    for (const label of labels) append(byLabel, label, nodes[id]);
  }
  return [...byLabel].sort(([a], [b]) => a.localeCompare(b));
}

function labelEntry([label, found]) {
  const columns = found.filter(isColumn).length;
  const counts = [[found.length - columns, "dataset"], [columns, "column"]]
    .filter(([count]) => count).map(([count, noun]) => counted(count, noun));
  return disclosure([labelChip(label), h("span.type", counts.join(", "))], () => paged(found, nodeEntry));
}

function violationEntry({ kind, target, path, masked, gap, otherTargets }) {
  const [style, verb] = kind === "reaches" ? ["failure", "Reaches"] : ["gap", "May reach"];
  return problem(style,
    h("strong", `${verb} ${target}`, masked && " (masked)"),
    h("p.path", path.flatMap((id) => [" → ", distinctName(nodes[id])]).slice(1)),
    otherTargets && h("p", `And ${number(otherTargets)} more beyond the same gap.`),
    gap && h("p", withCode(gap)));
}

const policyEntry = ({ rule, violations }) =>
  h(".policy",
    h("p", violations.length
      ? h("span.chip.failure", counted(violations.length, "violation"))
      : h("span.chip.success", "ok"), " ", rule),
    paged(violations, violationEntry, 3));

const usedEntry = (dataset) => datasetEntry(dataset, counted(readerCount(dataset), "reader"));

function overview() {
  const used = datasets.filter((dataset) => readerCount(dataset) > 1).sort(byUse);
  return [
    h("header", h("h2", "Overview"), h("p", scene.groups
      ? "Open a group, or search for a table or column."
      : "Select a column to trace it both ways.")),
    h(".figures",
      figure(number(datasets.length), "datasets"),
      figure(number(nodes.length - datasets.length), "columns"),
      figure(number(new Set(contents.runs.map(jobKey)).size), "jobs")),
    troubleSections(),
    shortSection("Policies", health.policies, policyEntry, "policies"),
    shortSection("Not judged by the policies", health.notJudged, gapNote, "not-judged"),
    shortSection("Gaps", gaps, gapNote),
    groupSection("Systems", systems),
    shortSection("Most used", used, usedEntry, "most-used"),
    shortSection("Labels", labelled(), labelEntry, "labels"),
    datasets.length <= MOST_CARDS && section("Datasets", datasets, (each) => datasetEntry(each)),
  ];
}

function groupDetails(group) {
  const outside = group.parts.length ? systems : schemas;
  const flows = flowsAmong(outside).sort((a, b) => b.count - a.count);
  const flowSection = (title, near, far) =>
    shortSection(title, flows.filter((flow) => flow[near] === group), (flow) =>
      groupEntry(flow[far], counted(flow.count, "link")));
  return [
    h("header",
      h("a.tool.close", { href: hrefOfGroup(group.whole), "aria-label": "Up one level" }, icon("close")),
      h("p.eyebrow", group.parts.length || !schemaName(group.members[0]) ? "system" : "schema"),
      h("h2", groupHeading(group)[0]),
      h("p", h("a", { href: hrefOfGroup(group.whole ?? group) }, group.system)),
      h(".chips", stateCounts(group.members))),
    groupSection("Schemas", group.parts),
    flowSection("Fed by", "target", "source"),
    flowSection("Feeds", "source", "target"),
    section("Datasets", ranked(group.members), usedEntry, { id: "members" }),
  ];
}

const overviewOf = (group) => (group ? groupDetails(group) : overview());
