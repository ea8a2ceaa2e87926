// The run history: what is wrong now, then every run, newest first.

const HEADINGS = ["Job", "Result", "Started", "Duration", "Rows read", "Rows written"];

function runRow(run, longest) {
  const parts = childRuns.get(run) ?? [];
  const bar = h("span.bar");
  bar.style.width = `${Math.min(100, (100 * run.seconds) / longest || 0)}%`;
  const count = (key) => {
    const counts = rows(run, key);
    return h(`span.amount.${key}`, counts !== null && number(counts));
  };
  const hasGaps = [run, ...parts].some((each) => each.gaps.length);
  const parent = parentOf(run);
  const prefix = parent && run.job.startsWith(`${parent.job}.`) ? parent.job.length + 1 : 0;
  const summary = h("summary.line",
    h("span.what", { title: run.job },
      icon("chevron"), h("strong", run.job.slice(prefix)), !parent && namespaceChip(run),
      hasGaps && mark("gap", "Has gaps")),
    resultBadge(run),
    moment(run.started),
    h("span.took", h("span.track", bar), duration(run.seconds)),
    count("rowsRead"),
    count("rowsWritten"),
    run.error && run.error !== parent?.error && h("p.error", withCode(run.error)));
  // A run's parts are drawn when it is first opened.
  const ontoggle = ({ currentTarget: element }) => {
    if (element.children.length > 1) return;
    element.append(h(".parts",
      run.gaps.map(gapNote),
      paged(parts, (part) => runRow(part, longest)),
      run.outputs.length && h("p.outputs", "Output: ", run.outputs.map((id) => distinctName(nodes[id]))),
      h("p.job", `Run ${run.id}`)));
  };
  return h("details.run", { ontoggle }, summary);
}

/** What the figures count, which need not be the whole history. */
function coverage(runs) {
  if (!runs.length) return null;
  const which = contents.recent === null ? "all that the events hold"
    : `each job's last ${contents.recent}, and older ones that the graph rests on`;
  return h("p", { id: "coverage" },
    `These totals cover the ${counted(runs.length, "run")} below, from `, moment(runs.at(-1).started),
    `: ${which}.`);
}

const jobHeader = (job) =>
  h("header",
    h("a.tool.close", { href: hrefTo({ job: undefined }), "aria-label": "All jobs" }, icon("close")),
    h("p.eyebrow", "job"),
    h("h2", job.job, " ", namespaceChip(job)));

/** Of every job, or of the one that the URL names. */
function drawHistory() {
  const { job } = place;
  const runs = job?.runs ?? topRuns;
  const own = new Set(withParts(runs).map(jobKey));
  const concerns = (named) => !job || own.has(jobKey(named));
  const longest = largest(runs.map((run) => run.seconds));
  const having = (test) => number(runs.filter(test).length);
  const total = totalRows(runs, "rowsWritten");
  const view = fill(byId("history"), h(".sheet",
    job && jobHeader(job),
    troubleSections(concerns),
    job && shortSection("Tables", ranked(tablesOf(job)), (each) => datasetEntry(each), "tables"),
    shortSection("Gaps", gaps.filter((gap) => gap.runs.some(concerns)), gapNote),
    h("section",
      h("h3", "History"),
      h(".figures",
        figure(number(runs.length), "runs listed"),
        figure(having((run) => run.result === "COMPLETE"), "completed"),
        figure(having(hasFailed), "failed or aborted"),
        total !== null && figure(number(total), "rows counted as written")),
      coverage(runs),
      h(".runs",
        h(".line.headings", HEADINGS.map((text) => h("span", text))),
        paged(runs, (run) => runRow(run, longest)),
        !runs.length && h("p.outputs", "No runs yet.")))));
  view.scrollTop = 0;
  // The keys that scroll act on what has the focus.
  view.focus();
}
