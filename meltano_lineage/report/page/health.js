// The states and their causes, as `health.py` writes them. Nothing here decides a state.

const { health } = contents;
/** The worst first. */
const STATES = ["failed", "abandoned", "late", "stale", "unusual", "ok"];
const FEW_AFFECTED = 6;

const statusOf = (dataset) => health.states[dataset.id];
const stateOf = (dataset) => statusOf(dataset)?.state;
const isTroubled = (dataset) => (stateOf(dataset) ?? "ok") !== "ok";
const severity = (dataset) => (isTroubled(dataset) ? STATES.length - STATES.indexOf(stateOf(dataset)) : 0);
const troubled = datasets.filter(isTroubled);

const causes = health.causes.map((cause) => ({ ...cause, run: runsById.get(cause.run), affected: [] }));
const causesOf = (dataset) => (statusOf(dataset)?.causes ?? []).map((at) => causes[at]);
for (const dataset of troubled) for (const cause of causesOf(dataset)) cause.affected.push(dataset);
const causesByRun = Map.groupBy(causes, (cause) => cause.run);
const mayBeDead = (run) => health.mayBeDead.includes(run.id);
const unfinished = health.unfinished.map((id) => runsById.get(id));

/** What a job's runs and their parts wrote, or were to write. */
function tablesOf(job) {
  const runs = withParts(job.runs);
  const missed = runs.flatMap((run) => causesByRun.get(run) ?? []).flatMap((cause) => cause.affected);
  return [...new Set([
    ...missed.filter((dataset) => stateOf(dataset) !== "stale"),
    ...runs.flatMap((run) => run.outputs.map((id) => nodes[id])),
  ])];
}

function stateChip(dataset) {
  if (!isTroubled(dataset)) return null;
  const state = stateOf(dataset);
  const why = causesOf(dataset).map(({ job, reason }) => `${job}: ${reason.replaceAll("`", "")}`);
  return h(`span.chip.state.${state}`, { title: why.join("\n") }, state);
}

/** Each state that some of the datasets have, with those datasets. */
function byState(some) {
  const found = Map.groupBy(some, stateOf);
  return STATES.filter((state) => found.has(state)).map((state) => [state, found.get(state)]);
}

const countChip = ([state, some]) => h(`span.chip.${state}`, `${number(some.length)} ${state}`);
const stateCounts = (some) => byState(some).map(countChip);

function jobLink(named) {
  const job = jobOf(named);
  const name = h("strong", named.job);
  return [job ? h("a", { href: hrefTo({ view: "runs", job }) }, name) : name, " ", namespaceChip(named)];
}

/** With its schema where another table has the same name, or with all of its place if need be. */
function distinctName(node) {
  const [link, alike] = [nodeName(node), namesakes(node.dataset)];
  if (alike.length === 1) return link;
  const lastPart = (dataset) => schemaName(dataset).split(/[./]/).at(-1);
  const schema = lastPart(node.dataset);
  const isEnough = schema && alike.filter((each) => lastPart(each) === schema).length === 1;
  link.prepend(h("span.size", `${isEnough ? schema : heading(node.dataset)[1]} `));
  return link;
}

const affectedBy = ({ affected }) =>
  byState(affected).map(([state, some]) =>
    h(".affected", { "data-state": state },
      countChip([state, some]), paged(some, distinctName, FEW_AFFECTED)));

const causeNote = (cause) =>
  problem(cause.isFailure ? "failure" : "warning",
    jobLink(cause),
    cause.run && h("p", `${RESULTS[cause.run.result][1]} · `, moment(cause.run.started)),
    h("p.why", withCode(cause.reason)),
    cause.run?.error && !cause.reason.includes(cause.run.error) && h("pre", cause.run.error),
    cause.affected.length ? affectedBy(cause) : h("p", "Its tables are not known."));

const unfinishedNote = (run) =>
  problem("running",
    jobLink(run),
    h("p", "Started ", moment(run.started)),
    h("p.why", mayBeDead(run)
      ? "Its heartbeat had stopped when this page was written, so it may be dead."
      : "It had not ended when this page was written. It was still running, or may be dead."));

/** What is wrong now, of all jobs or of those that pass a test. */
function troubleSections(concerns = () => true) {
  const own = causes.filter(concerns);
  return [
    shortSection("Failing", own.filter((cause) => cause.isFailure), causeNote),
    shortSection("Needs a look", own.filter((cause) => !cause.isFailure), causeNote),
    shortSection("Unfinished", unfinished.filter(concerns), unfinishedNote),
  ];
}

function stateSection(dataset) {
  if (!statusOf(dataset)) return null;
  const { state, lastLoaded, lastGood, rows: count, usualRows } = statusOf(dataset);
  return h("section", { id: "state" },
    h("h3", "State ", h(`span.chip.state.${state}`, state)),
    role(dataset) === "table" &&
      h("p", lastLoaded ? ["Last loaded ", moment(lastLoaded)] : "No complete load is known."),
    lastGood && lastGood !== lastLoaded && h("p", "Last good ", moment(lastGood)),
    count !== null && h("p", counted(count, "row"), usualRows !== null && `, usually ${number(usualRows)}`),
    paged(causesOf(dataset), causeNote, FEW_AFFECTED));
}

const AGES = [["day", 86400e3], ["hour", 3600e3], ["minute", 60e3]];

/** The states are those of that moment, so a page that is a day old says so loudly. */
function drawWritten() {
  const age = Date.now() - new Date(contents.written);
  const [unit, length] = AGES.find(([, least]) => age >= least) ?? [];
  const ago = unit && h("strong", `${counted(Math.floor(age / length), unit)} ago`);
  fill(byId("written"), h("span", "Written ", ago), " ", moment(contents.written))
    .classList.toggle("old", unit === "day");
}

/** Green only where something has run, and nothing is failing, troubled or in doubt. */
function drawHealth() {
  const runs = hrefTo({ view: "runs", job: undefined });
  const pill = (style, text, href = runs) => h(`a.pill.${style}`, { href }, icon(style), text);
  const violations = health.policies.flatMap((policy) => policy.violations).length;
  const dead = health.mayBeDead.length;
  const alarms = present([
    health.failingJobs && pill("failure", `${number(health.failingJobs)} failing`),
    troubled.length && pill("warning", `${counted(troubled.length, "dataset")} affected`),
    dead && pill("running", `${number(dead)} may be dead`),
    unfinished.length > dead && pill("running", `${number(unfinished.length - dead)} unfinished`),
  ]);
  fill(byId("health"),
    contents.isPlanned && pill("running", "Planned, not run", "#"),
    alarms,
    violations && pill("failure", counted(violations, "violation"), "#"),
    gaps.length && pill("gap", counted(gaps.length, "gap")),
    !alarms.length && topRuns.length && pill("success", "Nothing failing"));
}
