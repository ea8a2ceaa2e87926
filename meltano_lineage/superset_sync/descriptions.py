"""Sends dbt's descriptions and `meta` to Superset's datasets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.errors import LineageError, SetupError
from meltano_lineage.graph import Graph
from meltano_lineage.sources.bi.api import Json, ServerError
from meltano_lineage.sources.superset.client import Client
from meltano_lineage.sources.superset.locations import Locator
from meltano_lineage.superset_sync import backups, fields
from meltano_lineage.superset_sync.backups import Backups, Edit
from meltano_lineage.superset_sync.fields import FieldChange
from meltano_lineage.superset_sync.meta import COLUMN_KEYS, MODEL_KEYS, Meta
from meltano_lineage.superset_sync.models import Model, Models
from meltano_lineage.superset_sync.texts import inherited, plain_text


@dataclass
class Outcome:
    edits: list[Edit] = field(default_factory=list)
    warnings: list[Gap] = field(default_factory=list)
    failures: list[Gap] = field(default_factory=list)

    @contextmanager
    def attempt(self, title: str) -> Iterator[None]:
        """One dataset's failure does not stop the others."""
        try:
            yield
        except LineageError as error:
            self.failures.append(Gap(f"{title}: {error.reason}", error.fix))

    def left_alone(self, title: str, changes: list[FieldChange], why: str) -> None:
        for change in changes:
            self.warnings.append(Gap(f"{title}: {change.place} was {why}.", "It is left alone."))


class Push:
    """Making one only reads. `outcome` then holds the plan, and after `apply` what was done."""

    def __init__(
        self, client: Client, locator: Locator, models: Models, graph: Graph, saved: Backups
    ) -> None:
        self._client, self._locator, self._models = client, locator, models
        self._graph, self._saved = graph, saved
        self.outcome = Outcome(warnings=list(models.gaps))
        self.matched = 0
        self._to_create: dict[int, tuple[Json, Model]] = {}
        self._databases_in_use: set[int] = set()
        present = self._plan_existing()
        for model in models.all():
            if model not in present and models.is_chosen(model) and _meta_of(model).registers:
                with self.outcome.attempt(model.node.relation):
                    self._plan_new(model)

    def apply(self) -> None:
        planned, self.outcome.edits = self.outcome.edits, []
        backups.save(self._saved.next, planned)
        try:
            for index, edit in enumerate(planned):
                with self.outcome.attempt(edit.title):
                    if edit.is_new:
                        self._create(edit, *self._to_create[index], planned)
                    else:
                        self._write(edit)
        finally:
            backups.save(self._saved.next, planned)

    def _plan_existing(self) -> set[Model | None]:
        present, known = set(), set(self._graph.datasets)
        for listed in self._client.everything("/dataset/"):
            if (table := self._locator.table_of(listed)) is None:
                gap = None if listed.get("sql") else self._locator.place_of(listed).gap
                self.outcome.warnings += [gap] if gap else []
                continue
            present.add(model := self._models.of(table))
            table = model.table if model else self._models.final_name(table)
            if self._models.is_chosen(model) and (model or table in known):
                self.matched += 1
                self._databases_in_use.add(listed["database"]["id"])
                with self.outcome.attempt(fields.title(listed)):
                    edit = self._edit(fields.read(self._client, listed["id"]), table, model)
                    self.outcome.edits += [edit] if edit.changes else []
        if not self.matched:
            reason = "Superset shows no dataset for any table of dbt's or of the pipelines."
            fix = "Check the user's rights, and run dbt in the environment that Superset shows."
            self.outcome.warnings.append(Gap(reason, fix))
        return present

    def _plan_new(self, model: Model) -> None:
        body = self._registration(model)
        known = self._graph.info(model.table).columns
        names = [column.name for column in known] if known else list(model.node.columns)
        columns = [{"column_name": name} for name in names]
        blank = body | {"id": None, "uuid": "new", "owners": [], "columns": columns}
        warnings = list(self.outcome.warnings)
        edit = self._edit(blank, model.table, model)
        self.outcome.warnings = warnings  # Its real columns are not known yet.
        edit.is_new = True
        self.matched += 1
        self._to_create[len(self.outcome.edits)] = body, model
        self.outcome.edits.append(edit)

    def _registration(self, model: Model) -> Json:
        table = {"schema": model.node.schema, "table_name": model.node.table}
        bodies: dict[int, Json] = {}
        for database in self._databases:
            other = [{"catalog": model.node.database}] * bool(database.get("allow_multi_catalog"))
            for catalog in ({}, *other):
                dataset = {"database": database, "catalog": None, "sql": None} | table | catalog
                if self._models.of(self._locator.table_of(dataset)) is model:
                    bodies.setdefault(database["id"], table | catalog)
        chosen = bodies.keys() & self._databases_in_use or set(bodies)
        if len(chosen) != 1:
            raise SetupError(
                f"{'Several' if chosen else 'None'} of Superset's databases can reach it, "
                "so it is not registered.",
                "Add its dataset yourself, or see `databases` in the `superset` setting.",
            )
        [database_id] = chosen
        return {"database": database_id} | bodies[database_id]

    @cached_property
    def _databases(self) -> list[Json]:
        return self._client.everything("/database/")

    def _edit(self, dataset: Json, table: DatasetName, model: Model | None) -> Edit:
        identity, changes = fields.identity(dataset), []
        if model:
            meta = _meta_of(model)
            wanted = _described(model.description()) | meta.dataset_fields(dataset)
            changes += _changes(dataset, wanted)
            self.outcome.warnings += meta.warnings
        physical = [column for column in dataset["columns"] if not column.get("expression")]
        for column in sorted(physical, key=lambda column: column.get("id", 0)):
            name, text = column["column_name"], column.get("description") or ""
            meta = Meta(model.meta(name) if model else {}, COLUMN_KEYS, f"{table.name}.{name}")
            wanted = _described(model.description(name) if model else "")
            is_ours = partial(self._saved.was_pushed, identity, column)
            if not wanted and (not text.strip() or is_ours("description")):
                upstream = inherited(self._graph, self._models, table, name)
                wanted = {"description": upstream} if upstream else {}
            wanted |= meta.column_fields(column, has_our_label=is_ours("verbose_name"))
            changes += _changes(column, wanted, name)
            self.outcome.warnings += meta.warnings
        return Edit(
            title=fields.title(dataset),
            id=dataset["id"],
            identity=identity,
            changes=changes,
            extra=dataset.get("extra"),
        )

    def _create(self, edit: Edit, body: Json, model: Model, planned: list[Edit]) -> None:
        edit.id, edit.changes = self._client.write("POST", "/dataset/", body)["id"], []
        self.outcome.edits.append(edit)
        dataset = fields.read(self._client, edit.id)
        edit.identity, edit.changed_on = fields.identity(dataset), dataset["changed_on"]
        edit.changes = self._edit(dataset, model.table, model).changes
        backups.save(self._saved.next, planned)
        self._send(edit, dataset)
        edit.changed_on = fields.read(self._client, edit.id)["changed_on"]

    def _write(self, edit: Edit) -> None:
        assert edit.id is not None
        wanted, edit.changes = edit.changes, []
        dataset = fields.read(self._client, edit.id)
        if fields.identity(dataset) == edit.identity:
            edit.changes = fields.applicable(dataset, wanted)
        skipped = [change for change in wanted if change not in edit.changes]
        self.outcome.left_alone(edit.title, skipped, "edited during the push")
        self._send(edit, dataset)
        self.outcome.edits += [edit] if edit.changes else []

    def _send(self, edit: Edit, dataset: Json) -> None:
        try:
            fields.write(self._client, dataset, edit.changes)
        except LineageError as error:
            status = error.status if isinstance(error, ServerError) else 0
            if status is not None and status < 500:  # Otherwise it may have been carried out.
                edit.changes = []
            raise


def _meta_of(model: Model) -> Meta:
    return Meta(model.meta(), MODEL_KEYS, model.node.name)


def _described(markdown: str) -> Json:
    return {"description": text} if (text := plain_text(markdown)) else {}


def _changes(holder: Json, wanted: Json, column: str | None = None) -> list[FieldChange]:
    changes = (
        FieldChange(key, fields.value_of(holder, key), wanted[key], column) for key in wanted
    )
    return [change for change in changes if change.old != change.new]
