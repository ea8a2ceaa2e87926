// Runs, their jobs, and the gaps in today's lineage.

const hasFailed = (run) => run.result === "FAIL" || run.result === "ABORT";
/** A job event, such as a SQL file's, is complete without having run. So is all of a plan. */
const hasRun = (run) => !contents.isPlanned && (run.seconds !== null || run.result !== "COMPLETE");

const runsById = new Map(contents.runs.filter(hasRun).map((run) => [run.id, run]));
const parentOf = (run) => (run.parent === run.id ? undefined : runsById.get(run.parent));
const childRuns = Map.groupBy(runsById.values(), parentOf);
/** Newest first. */
const topRuns = (childRuns.get(undefined) ?? []).toReversed();
const written = new Set(contents.runs.flatMap((run) => run.outputs.map((id) => nodes[id])));

const jobKey = ({ namespace, job }) => JSON.stringify([namespace, job]);
const jobs = new Map([...Map.groupBy(runsById.values(), jobKey)].map(([key, runs]) => {
  const [{ namespace, job }] = runs;
  return [key, { namespace, job, runs: runs.toReversed() }];
}));
const jobOf = (named) => jobs.get(jobKey(named));
/** Such as pipelines and dbt commands, but not their streams and models. */
const topJobs = [...new Set(topRuns.map(jobOf))];
/** The names of the jobs in meltano.yml that run it. */
const meltanoJobsOf = ({ runs }) =>
  contents.meltanoJobs.filter(([, ids]) => runs.some((run) => ids.includes(run.id))).map(([name]) => name);

const hasManyNamespaces = new Set(contents.runs.map((run) => run.namespace)).size > 1;
const namespaceChip = ({ namespace }) =>
  hasManyNamespaces && h("span.chip.namespace", { title: "The job's namespace" }, namespace);

/** These runs, and all that were part of them. */
function withParts(runs) {
  const all = new Set(runs);
  for (const run of all) for (const part of childRuns.get(run) ?? []) all.add(part);
  return [...all];
}

const lastByJob = (results) => new Map(contents.runs
  .filter((run) => !run.isJobGone && results.includes(run.result))
  .map((run) => [jobKey(run), run])).values();

const gapsByText = new Map();
for (const run of new Set([...lastByJob(["COMPLETE"]), ...lastByJob(["COMPLETE", "FAIL", "ABORT"])])) {
  for (const gap of run.gaps) append(gapsByText, JSON.stringify(gap), run);
}
const gaps = [...gapsByText].map(([text, runs]) => ({ ...JSON.parse(text), runs }));

/** By dataset: the gaps of the jobs that write it. */
const gapsOf = new Map();
for (const gap of gaps) {
  for (const id of new Set(gap.runs.flatMap((run) => run.outputs))) append(gapsOf, nodes[id], gap);
}

const RESULTS = {
  COMPLETE: ["success", "Completed"],
  FAIL: ["failure", "Failed"],
  ABORT: ["failure", "Aborted"],
  RUNNING: ["running", "Unfinished"],
};

function resultBadge(run) {
  const [style, word] = RESULTS[run.result];
  return h(`span.result.${style}`, icon(style), word);
}

const dateTime = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric",
  hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});
const moment = (time) => h("time", { datetime: time, title: time }, dateTime.format(new Date(time)));

function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 59.95) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  if (minutes < 60) return `${minutes} min ${whole % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A run's own `rowsRead` or `rowsWritten`, else the sum over its parts. Null if nobody counted. */
const rows = (run, count) => run[count] ?? totalRows(childRuns.get(run) ?? [], count);

const totalRows = (runs, count) =>
  runs.map((run) => rows(run, count)).reduce((sum, part) => (part === null ? sum : sum + part), null);

/** A sentence in which what stands between backticks is code. */
const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", part) : part));

const problem = (style, ...children) => h(`.problem.${style}`, icon(style), h("", children));

function gapNote({ reason, fix, runs = [] }) {
  const count = new Set(runs.map(jobKey)).size;
  return problem("gap",
    h("strong", withCode(reason)),
    h("p", withCode(fix)),
    count && h("p.job", runs[0].job, count > 1 && ` and ${counted(count - 1, "other job")}`));
}
