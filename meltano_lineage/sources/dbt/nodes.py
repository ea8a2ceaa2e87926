"""A model, seed or snapshot as a job, with its datasets and column lineage."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.text import dotted
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import UsageError
from meltano_lineage.recorder.dbt_projects import PROJECT_FILE
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest
from meltano_lineage.sources.dbt.catalogs import DbtCatalog, as_catalogued
from meltano_lineage.sources.dbt.documentation import Documenter, as_tags
from meltano_lineage.sources.dbt.increments import as_increment
from meltano_lineage.sources.dbt.outcomes import NodeOutcome
from meltano_lineage.sources.dbt.owners import owners_of
from meltano_lineage.sources.dbt.seeds import seed_header, stored_case
from meltano_lineage.sources.dbt.snapshots import with_history
from meltano_lineage.sources.dbt.tables import Tables
from meltano_lineage.sql import Analyser, Session, Statement
from meltano_lineage.sql.model import GIVE_COLUMNS


class Fixes(NamedTuple):
    """How to give the `columns` of a table, and a model's compiled `sql`."""

    columns: str
    sql: str


_IN_PROJECT = Fixes(
    columns="Run `dbt docs generate` between the build and lineage, or put the source's DDL in a "
    "`sql` folder. An earlier catalog cannot show that no column came or went since.",
    sql="Put `lineage` right after the dbt command that builds it.",
)


class Describer:
    """Give it the nodes of one command, each after those that it reads.

    `catalog` is one that was written after they were built.
    """

    def __init__(
        self,
        manifest: Manifest,
        tables: Tables,
        analyser: Analyser,
        catalog: DbtCatalog | None = None,
        fixes: Fixes = _IN_PROJECT,
    ) -> None:
        self._catalog, self._fixes = catalog, fixes
        self._manifest, self._tables, self._analyser = manifest, tables, analyser
        self._location = tables.location
        self._documenter = Documenter()
        self.partial: list[str] = []
        """The nodes so far whose outputs have more columns than are known."""

    def transform(self, outcome: NodeOutcome, verb: str | None) -> Transform:
        node, tables, document = outcome.node, self._tables, self._documenter.apply
        declared = [(parent, tables.declare(parent)) for parent in self._manifest.parents(node)]
        found = self._seed(outcome) if node.resource_type == "seed" else self._query(outcome)
        is_built = outcome.status == "success"
        found = self._checked(found, node) if is_built else found
        # SQL that failed may name columns that do not exist.
        own = tables.name_of(node)
        output = replace(found.output, name=own) if found.output and is_built else Dataset(own)
        if is_built:
            tables.written(output, is_whole=found.defines_output)
        if output.columns and not found.defines_output:
            self.partial.append(node.unique_id)

        inputs = {t.name: t for t in map(tables.unaliased, found.inputs) if is_built}
        gaps = [
            Gap(gap.reason, self._fixes.columns) if gap.fix == GIVE_COLUMNS else gap
            for gap in found.gaps
            if is_built
        ]
        for parent, table in declared:
            named = tables.unaliased(table)
            inputs[named.name] = document(inputs.get(named.name, named), parent)
            if parent.resource_type == "source" and (gap := tables.namespace_gap(table)):
                gaps.append(gap)
        output = document(tables.unaliased(output), node)
        output.type = "VIEW" if node.config.materialized == "view" else "TABLE"
        output.owners = owners_of(node, self._manifest)
        location = tables.location_of(node, self._manifest)
        learned = ["dbt's manifest", *([f"the SQL of {location}"] if found.sql else [])]
        return Transform(
            name=job_name(node, verb),
            integration="DBT",
            kind=node.resource_type.upper(),
            inputs=list(inputs.values()),
            outputs=[output],
            sql=found.sql or None,
            description=node.description or None,
            tags=as_tags(node.tags),
            location=location,
            learned=learned,
            gaps=gaps,
        )

    def _checked(self, found: Statement, node: DbtNode) -> Statement:
        """Where there is no SQL to read, the catalog still gives the columns, for later models."""
        if not (found.output or node.is_query) and (columns := self._tables.catalogued(node)):
            output = Dataset(self._tables.name_of(node), columns)
            return replace(found, output=output, defines_output=True)
        held = self._catalog and self._catalog.columns_of(node, self._location.kind.dialect)
        return as_catalogued(found, node, held) if held else found

    def _query(self, outcome: NodeOutcome) -> Statement:
        node, location = outcome.node, self._location
        if node.language == "python":
            return _unknown(
                f"{node.name} is a Python model, so its columns are not traced.",
                "Nothing: it is linked to the datasets that it declares.",
            )
        if not outcome.sql:
            return _unknown(
                f"The compiled SQL of {node.name} is gone, so its columns are not traced.",
                self._fixes.sql,
            )
        # A table with no schema is found by the connection's search path, not beside the model.
        session = Session(location.kind.dialect, location.namespace, node.database)
        before = self._tables.declare(node)  # An incremental model reads itself.
        try:
            statements = self._analyser.analyse(outcome.sql, session, node.relation)
        except UsageError:
            return _unknown(
                f"The SQL of dbt's {location.kind.dialect} adapter cannot be read.",
                "Nothing: its models are linked to the datasets that they declare.",
            )
        writers = [s for s in statements if _writes(s, node)] or statements
        if not writers:
            return _unknown(f"The SQL of {node.name} has no query.", "Check the model.")
        found = writers[-1]
        output = found.output if _writes(found, node) else None
        if output and node.resource_type == "snapshot":
            output = with_history(output, node.config, upper=location.kind.case == "upper")
        found = replace(found, output=output, defines_output=found.defines_output and bool(output))
        return as_increment(found, node, before, full_refresh=outcome.full_refresh)

    def _seed(self, outcome: NodeOutcome) -> Statement:
        node, file = outcome.node, self._tables.file_of(outcome.node, self._manifest)
        source = DatasetName(namespaces.FILE, str(file))
        if not (file.exists() or (self._tables.project.directory / PROJECT_FILE).exists()):
            return _unknown(
                f"The file of the seed {node.name} is not here, so it is not traced.",
                "Run this where dbt's project is.",
            )
        if not (header := seed_header(node, file, outcome.ended)):
            found = _unknown(
                f"The file of the seed {node.name} has changed since dbt loaded it, or its first "
                "line does not give each column a name of its own.",
                "Check the header, and load the seed again.",
            )
            return replace(found, inputs=[Dataset(source)])
        stored = stored_case(node, self._location.kind)
        types = node.config.column_types or {}
        output = Dataset(
            self._tables.name_of(node),
            [Column(stored(name), str(types.get(name, UNTYPED))) for name in header],
            {stored(name): [Origin(source, name)] for name in header},
        )
        read = Dataset(source, [Column(name, "string") for name in header])
        return Statement(line=1, sql="", inputs=[read], output=output, defines_output=True)


def job_name(node: DbtNode, verb: str | None) -> str:
    """As openlineage-dbt spells it."""
    kind, build = node.resource_type, "build" if verb == "build" else None
    name = node.unique_id if kind == "seed" else node.unique_id.partition(".")[2]
    suffix = "snapshot" if kind == "snapshot" else build and "run"
    return dotted(node.database, node.schema, name, build, suffix)


def _writes(statement: Statement, node: DbtNode) -> bool:
    output = statement.output
    return output is not None and output.name.name.casefold() == node.relation.casefold()


def _unknown(reason: str, fix: str) -> Statement:
    return Statement(line=1, sql="", gaps=[Gap(reason, fix)])
