"""Puts back what the last push changed, and leaves what people have changed since."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.sources.bi.api import Json, ServerError
from meltano_lineage.sources.superset.answers import embedded
from meltano_lineage.sources.superset.client import Client
from meltano_lineage.sources.superset.form_data import objects
from meltano_lineage.superset_sync import backups, fields
from meltano_lineage.superset_sync.backups import Edit
from meltano_lineage.superset_sync.descriptions import Outcome


def restore(client: Client, backup: Path) -> Outcome:
    """In the outcome, an edit with `is_new` means that its dataset was removed."""
    edits, outcome = backups.load(backup), Outcome()
    filtered = cache(lambda: _datasets_of_filters(client))
    try:
        for edit in edits:
            if edit.is_restored:
                continue
            with outcome.attempt(edit.title):
                if dataset := _find(client, edit):
                    _undo(client, edit, dataset, outcome, filtered)
                    edit.is_restored = True
                else:
                    reason = (
                        f"{edit.title} was deleted after the push, or is hidden from this user."
                    )
                    outcome.warnings.append(Gap(reason, "It is left alone."))
    finally:
        backups.save(backup, edits)
    return outcome


def _undo(
    client: Client, edit: Edit, dataset: Json, outcome: Outcome, filtered: Callable[[], set[str]]
) -> None:
    if edit.is_new:
        path = f"/dataset/{edit.id}"
        if dataset["changed_on"] != edit.changed_on:
            why = "was edited after the push"
        elif client.get(f"{path}/related_objects")["charts"]["count"] or str(edit.id) in filtered():
            why = "is used by a chart or a dashboard's filter"
        else:
            client.write("DELETE", path)
            outcome.edits.append(replace(edit, changes=[]))
            return
        outcome.warnings.append(Gap(f"{edit.title} {why}.", "It is not removed."))
    undoing = fields.applicable(dataset, [change.reversed() for change in edit.changes])
    as_before = fields.applicable(dataset, edit.changes)
    edited = [c for c in edit.changes if c not in as_before and c.reversed() not in undoing]
    outcome.left_alone(edit.title, edited, "edited after the push")
    fields.write(client, dataset, undoing, former={"extra": edit.extra})
    outcome.edits += [replace(edit, changes=undoing, is_new=False)] if undoing else []


def _find(client: Client, edit: Edit) -> Json | None:
    assert edit.id is not None
    try:
        dataset = fields.read(client, edit.id)
    except ServerError as error:
        if error.status == 404:
            return None
        raise
    return dataset if fields.identity(dataset) == edit.identity else None


def _datasets_of_filters(client: Client) -> set[str]:
    """Their ids. Superset does not count a dashboard's filter among a dataset's uses."""
    used = set()
    for listed in client.everything("/dashboard/"):
        text = client.get(f"/dashboard/{listed['id']}")["result"].get("json_metadata")
        metadata = embedded(text) or {}
        for key in ("native_filter_configuration", "chart_customization_config"):
            for control in objects(metadata.get(key)):
                used |= {str(target.get("datasetId")) for target in objects(control.get("targets"))}
    return used
