// Datasets by system and schema. A system with one schema is not divided.

const newGroup = (system, schema, members) => ({ system, schema, members, parts: [] });

const systems = [...Map.groupBy(datasets, (each) => each.namespace)].map(([name, members]) => {
  const system = newGroup(name, null, members);
  const bySchema = Map.groupBy(members, schemaName);
  if (bySchema.size > 1) {
    system.parts = [...bySchema].map(([schema, own]) => ({ ...newGroup(name, schema, own), whole: system }));
  }
  return system;
});

const schemasOf = (each) => (each.parts.length ? each.parts : [each]);
const schemas = systems.flatMap(schemasOf);

function findGroup(name, schema) {
  const system = systems.find((each) => each.system === name);
  return system?.parts.find((each) => each.schema === schema) ?? system;
}

/** As `heading` does for a dataset: `["shop.public", "postgres://shop:5432"]`. */
function groupHeading({ system, members, parts, whole }) {
  if (parts.length) return [system, counted(parts.length, "schema")];
  const name = schemaName(members[0]);
  if (!name) return [system, ""];
  const folder = name.split("/").at(-1);
  const isShared = whole?.parts.some(({ schema }) => schema !== name && schema.endsWith(`/${folder}`));
  return [isShared ? name : folder, system];
}

const groupNames = [...new Set([...systems, ...schemas].flatMap(groupHeading))];

/** Between groups that share no dataset, each with how many pairs of datasets it joins. */
function flowsAmong(groups) {
  const homes = new Map(groups.flatMap((each, at) => each.members.map((member) => [member, at])));
  const pairs = new Map(feeds.map((edge) => [`${edge.source.id} ${edge.target.id}`, edge]));
  const ends = ({ source, target }) => [homes.get(source), homes.get(target)];
  const crosses = (edge) => new Set([...ends(edge), undefined]).size === 3;
  const flows = Map.groupBy([...pairs.values()].filter(crosses), (edge) => ends(edge).join());
  return [...flows.values()].map((edges) => {
    const [source, target] = ends(edges[0]).map((at) => groups[at]);
    return { source, target, count: edges.length };
  });
}

/** How many other datasets are made straight from it. */
const readerCount = (dataset) => (dataset.readerCount ??=
  new Set((feedsOutOf.get(dataset) ?? []).map((edge) => edge.target)).add(dataset).size - 1);

const byUse = (a, b) => readerCount(b) - readerCount(a);

/** The worst state first, then the most used. */
const ranked = (members) => members.toSorted((a, b) => severity(b) - severity(a) || byUse(a, b));
