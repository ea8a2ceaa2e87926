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
      icon("chevron"), h("strong", run.job.slice(prefix)), hasGaps && mark("gap", "Has gaps")),
    resultBadge(run),
    startTime(run),
    h("span.took", h("span.track", bar), duration(run.seconds)),
    count("rowsRead"),
    count("rowsWritten"),
    run.error && run.error !== parent?.error && h("pre.error", run.error));
  // A run's parts are drawn when it is first opened.
  const ontoggle = ({ currentTarget: element }) => {
    if (element.children.length > 1) return;
    element.append(h(".parts",
      run.gaps.map(([reason, fix]) => gapNote({ reason, fix, runs: [] })),
      paged(parts, (part) => runRow(part, longest)),
      run.outputs.length && h("p.outputs", "Output: ", run.outputs.map((id) => nodeName(nodes[id]))),
      h("p.job", `Run ${run.id}`)));
  };
  return h("details.run", { ontoggle }, summary);
}

function drawHistory() {
  const longest = topRuns.reduce((most, run) => Math.max(most, run.seconds), 0);
  const having = (test) => number(topRuns.filter(test).length);
  const total = topRuns.reduce((sum, run) => sum + rows(run, "rowsWritten"), 0);
  fill(byId("history"), h(".sheet",
    h(".figures",
      figure(number(topRuns.length), "runs"),
      figure(having((run) => run.result === "COMPLETE"), "completed"),
      figure(having(hasFailed), "failed or aborted"),
      figure(number(total), "rows written")),
    section("Failing now", failures, failureNote),
    section("Gaps", gaps, gapNote),
    h("section",
      h("h3", "History"),
      h(".runs",
        h(".line.headings", HEADINGS.map((text) => h("span", text))),
        paged(topRuns, (run) => runRow(run, longest)),
        !topRuns.length && h("p.outputs", "No runs yet.")))));
}

function drawHealth() {
  const href = hrefTo({ view: "runs" });
  const pill = (style, text) => h(`a.pill.${style}`, { href }, icon(style), text);
  fill(byId("health"),
    failures.length && pill("failure", `${number(failures.length)} failing`),
    gaps.length && pill("gap", counted(gaps.length, "gap")),
    !failures.length && topRuns.length && pill("success", "Nothing failing"));
}
