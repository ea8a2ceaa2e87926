// Where the reader is: the view, the selection and its trace. The URL's fragment is the only copy.

function readPlace() {
  const query = new URLSearchParams(location.hash.slice(1));
  const [namespace, name, field] = ["namespace", "dataset", "column"].map((key) => query.get(key));
  const dataset = datasets.find(
    (each) => each.name === name && (namespace === null || each.namespace === namespace),
  );
  const node = field === null ? dataset : dataset?.columns.find((each) => each.field === field);
  const depth = query.get("depth");
  return {
    view: query.get("view") === "runs" ? "runs" : "graph",
    node: node ?? dataset,
    group: findGroup(query.get("system"), query.get("schema")),
    job: jobOf({ namespace: query.get("jobs"), job: query.get("job") }),
    depth: /^\d+$/.test(depth) ? Number(depth) : Infinity,
    valuesOnly: query.get("values") === "only",
    missing: name !== null && !node ? present([name, field]).join(".") : null,
  };
}

let place = readPlace();

/** The link to here, with some parts changed. */
function hrefTo(changes) {
  const { view, node, group, job, depth, valuesOnly } = { ...place, ...changes };
  const parts = {
    view: view === "runs" ? view : null,
    namespace: node?.dataset.namespace,
    dataset: node?.dataset.name,
    column: node?.field,
    ...(!node && { system: group?.system, schema: group?.schema }),
    ...(view === "runs" && { jobs: job?.namespace, job: job?.job }),
    depth: node && depth < Infinity ? depth : null,
    values: node && valuesOnly ? "only" : null,
  };
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value != null))}`;
}

const hrefOf = (node) => hrefTo({ view: "graph", node });

function go(changes) {
  location.hash = hrefTo(changes);
  place = readPlace();
}

/** Kept with this entry of the browser's history, so through Back and a reload. */
const remember = (state) => window.history.replaceState({ ...window.history.state, ...state }, "");
const remembered = (key) => window.history.state?.[key];
