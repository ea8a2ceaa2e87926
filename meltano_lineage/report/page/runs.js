// Runs, and what is wrong now: the jobs whose last run failed, and the gaps in today's lineage.

const hasFailed = (run) => run.result === "FAIL" || run.result === "ABORT";
/** A job event, such as a SQL file's, is complete without having run. */
const hasRun = (run) => run.seconds !== null || run.result !== "COMPLETE";

const runsById = new Map(contents.runs.filter(hasRun).map((run) => [run.id, run]));
const parentOf = (run) => (run.parent === run.id ? undefined : runsById.get(run.parent));
const childRuns = new Map();
for (const run of runsById.values()) append(childRuns, parentOf(run), run);
/** Newest first. */
const topRuns = (childRuns.get(undefined) ?? []).toReversed();

const lastByJob = (runs) =>
  new Map(runs.filter((run) => !run.isJobGone).map((run) => [run.job, run]));
const lastResults = lastByJob(contents.runs.filter((run) => run.result !== "RUNNING"));
const lastSuccesses = lastByJob(contents.runs.filter((run) => run.result === "COMPLETE"));
const written = new Set(contents.runs.flatMap((run) => run.outputs.map((id) => nodes[id])));

const failing = new Set([...lastResults.values()].filter(hasFailed).reverse());
/** Streams end as their pipeline did, so its failure is shown once. */
const failures = [...failing].filter((run) => !failing.has(parentOf(run)));

const gapsByText = new Map();
for (const run of new Set([...lastSuccesses.values(), ...lastResults.values()])) {
  for (const gap of run.gaps) append(gapsByText, JSON.stringify(gap), run);
}
const gaps = [...gapsByText].map(([text, runs]) => {
  const [reason, fix] = JSON.parse(text);
  return { reason, fix, runs };
});

/** By dataset: what is wrong with the jobs that write it. */
const failuresOf = new Map();
const gapsOf = new Map();
for (const run of failing) for (const id of run.outputs) append(failuresOf, nodes[id], run);
for (const gap of gaps) {
  for (const id of new Set(gap.runs.flatMap((run) => run.outputs))) append(gapsOf, nodes[id], gap);
}

const RESULTS = {
  COMPLETE: ["success", "Completed"],
  FAIL: ["failure", "Failed"],
  ABORT: ["failure", "Aborted"],
  RUNNING: ["running", "Running"],
};

function resultBadge(run) {
  const [style, word] = RESULTS[run.result];
  return h(`span.result.${style}`, icon(style), word);
}

const dateTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const startTime = ({ started }) =>
  h("time", { datetime: started, title: started }, dateTime.format(new Date(started)));

function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 59.95) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  if (minutes < 60) return `${minutes} min ${whole % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A run's own `rowsRead` or `rowsWritten`, else the sum over its parts. Null if nobody counted. */
function rows(run, count) {
  if (run[count] !== null) return run[count];
  const parts = (childRuns.get(run) ?? []).map((part) => rows(part, count));
  return parts.reduce((sum, part) => (part === null ? sum : sum + part), null);
}

const failureNote = (run) =>
  h(".problem.failure", icon("failure"), h("",
    h("strong", run.job),
    h("p", `${RESULTS[run.result][1]} · `, startTime(run)),
    run.error && h("pre", run.error)));

function gapNote({ reason, fix, runs }) {
  const jobs = [...new Set(runs.map((run) => run.job))];
  const others = jobs.length > 1 ? ` and ${counted(jobs.length - 1, "other job")}` : "";
  return h(".problem.gap", icon("gap"),
    h("", h("strong", reason), h("p", fix), jobs.length && h("p.job", jobs[0], others)));
}
