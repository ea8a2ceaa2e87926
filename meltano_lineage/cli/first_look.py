"""What the catalogs and manifests on disk tell about a project before anything runs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import counted
from meltano_lineage.plan import Plan
from meltano_lineage.project.catalogs import find_catalog
from meltano_lineage.singer.schemas import properties

if TYPE_CHECKING:
    from meltano_lineage.events import Event
    from meltano_lineage.project import Project

_MOST_LINES = 5


def first_look(project: Project) -> list[str]:
    with Plan(project) as plan:
        planned = plan.planned()
    traced, notes = list(_traced(planned.events)), list(map(_for_a_start, planned.notes))
    known = [*_first(list(_catalogs(project)), "catalog"), *traced]
    if project.names("extractors") and not any(_kind(e) == "PIPELINE" for e in planned.events):
        reason = "No job or schedule says which loader an extractor feeds."
        notes.insert(0, Gap(reason, "Run a pipeline, or add a job: `meltano job add`."))
    lines = _section("Known before any new run:", known)
    lines += _section("Not known yet:", _first([str(note) for note in notes], "gap"))
    if traced:
        lines += ["Try `meltano invoke lineage list --planned`, or `down --planned COLUMN`."]
    return ["", *lines] if lines else []


def _for_a_start(note: Gap) -> Gap:
    """A plan's note, without what is about judging a change or about snapshots."""
    reason = re.sub(r", so [\w ]+ not judged", "", note.reason)
    if "`dbt compile`" in note.fix:
        return Gap(reason, "Run `dbt compile`.")
    return Gap(reason, re.sub(r",? (and |then )+take a (new )?snapshot", "", note.fix))


def _catalogs(project: Project) -> Iterator[str]:
    for extractor in project.plugins("extractors", project.active_environment):
        file = find_catalog(project, extractor)
        if catalog := file and file.read():
            chosen = [stream for stream in catalog.values() if stream.selected]
            columns = counted(sum(len(properties(stream.schema)) for stream in chosen), "column")
            streams = f"{len(chosen):,} of {counted(len(catalog), 'stream')}"
            yield f"{extractor.name} selects {streams}, with {columns}."


def _traced(events: list[Event]) -> Iterator[str]:
    pipelines = {event["job"]["name"] for event in events if _kind(event) == "PIPELINE"}
    outputs = {
        (_kind(event), output["namespace"], output["name"]): output.get("facets", {})
        for event in events
        for output in event.get("outputs", ())
    }
    tables, columns = Counter[str | None](), Counter[str | None]()
    for (kind, *_), facets in outputs.items():
        tables[kind] += 1
        fields = facets.get("columnLineage", {}).get("fields", {})
        columns[kind] += sum(bool(field["inputFields"]) for field in fields.values())
    loaded = f"{counted(len(pipelines), 'pipeline')} into {counted(tables['STREAM'], 'table')}"
    subjects = {"STREAM": loaded, "MODEL": counted(tables["MODEL"], "dbt model")}
    for kind, subject in subjects.items():
        if tables[kind]:
            yield f"{subject}, with {counted(columns[kind], 'column')} traced."


def _kind(event: Event) -> str | None:
    kind: str | None = event.get("job", {}).get("facets", {}).get("jobType", {}).get("jobType")
    return kind


def _first(lines: list[str], noun: str) -> list[str]:
    if (rest := len(lines) - _MOST_LINES) <= 1:
        return lines
    return [*lines[:_MOST_LINES], f"And {counted(rest, f'more {noun}')}."]


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines), ""] if lines else []
