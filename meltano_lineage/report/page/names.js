// How datasets and columns are named on the page: briefly, yet so that no two read alike.

/** A name's last part, and what comes before it. A title, such as a chart's, stays whole. */
function splitName({ namespace, name }) {
  const cut = name.lastIndexOf(name.includes("/") || namespace.split(":")[0] === "file" ? "/" : ".");
  const isTitle = /\s/.test(name) && !name.startsWith("/");
  if (isTitle || cut < 0 || cut === name.length - 1) return [name, null];
  return [name.slice(cut + 1), name.slice(0, cut)];
}

/** What comes before a dataset's own name, such as `shop.public` or a folder. */
const schemaName = (dataset) => splitName(dataset)[1] ?? "";

function briefHome(dataset) {
  const [, folder] = splitName(dataset);
  if (folder === null) return dataset.namespace;
  return present([dataset.namespace.split(":")[0], folder.split("/").at(-1)]).join(" · ");
}

const datasetsByTitle = Map.groupBy(datasets, (dataset) => splitName(dataset)[0]);
const allTitles = [...datasetsByTitle.keys()];
const namesakes = (dataset) => datasetsByTitle.get(splitName(dataset)[0]);

for (const [title, alike] of datasetsByTitle) {
  for (const [home, together] of Map.groupBy(alike, briefHome)) {
    for (const dataset of together) {
      const inFull = present([dataset.namespace, splitName(dataset)[1]]).join(" · ");
      dataset.heading = [title, together.length > 1 ? inFull : home];
    }
  }
}

/** `["orders", "postgres · shop.public"]`, with the host and folders where two would read alike. */
const heading = (dataset) => dataset.heading;

function titles(dataset) {
  const [title, home] = heading(dataset);
  return h("span.titles",
    clipped("strong", title, allTitles),
    clipped("small", home, namesakes(dataset).map((each) => heading(each)[1])));
}

const columnName = ({ field, dataset }, selector = "span.name") =>
  clipped(selector, field, dataset.columns.map((column) => column.field));

const shortName = (node) => present([heading(node.dataset)[0], node.field]).join(".");
