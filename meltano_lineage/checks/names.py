"""What `check` says of names that miss each other: globs in the settings, and Oracle's tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.graph import Graph
from meltano_lineage.history import History
from meltano_lineage.settings import Settings
from meltano_lineage.settings.labels import may_apply, rules_naming
from meltano_lineage.sources.source import Finding
from meltano_lineage.store.runs import Selection

_FIX = "Correct or remove it, unless it is for a job that has yet to run. `list` shows the names."


def name_findings(history: History, graph: Graph, selection: Selection) -> list[Finding]:
    """A glob that matches nothing is only advice, as it may be meant for what is yet to come."""
    settings = history.settings
    if not graph.datasets:
        return []
    idle = list(_idle_labels(settings, graph))
    if settings.datasets:
        before = Graph.from_events(history.events_before_renaming(selection))
        idle += _idle_overrides(settings, before)
    return [*map(Finding, unjoined(graph.datasets)), *(Finding(g, is_problem=False) for g in idle)]


def unjoined(datasets: Iterable[DatasetName]) -> Iterator[Gap]:
    """Taps and dbt put the service before Oracle's `schema.table`, and SQL does not say it."""
    tables = {each for each in datasets if each.namespace.startswith("oracle://")}
    schemas = set()
    for table in tables:
        service, _, short = table.name.partition(".")
        if "." in short and DatasetName(table.namespace, short) in tables:
            schemas.add((table.namespace, service, short.partition(".")[0]))
    for namespace, service, schema in sorted(schemas):
        yield Gap(
            f"SQL names tables in {schema} on {namespace} without a service, so they are not "
            f"joined to those in {service}.{schema}.",
            f"Give their service in `datasets`, such as `{{match: '{namespace}/{schema}.*', "
            f"name: '{service}.{{name}}'}}`.",
        )


def _idle_labels(settings: Settings, graph: Graph) -> Iterator[Gap]:
    idle = dict(enumerate(settings.labels))
    for dataset in graph.datasets:
        for position in idle.keys() & rules_naming(settings, *_names(graph, dataset)):
            if may_apply(idle[position], _columns(graph, dataset)):
                del idle[position]
    for rule in idle.values():
        column = f" and the column `{rule.column}`" if rule.column else ""
        yield Gap(f"The `labels` rule for `{rule.dataset}`{column} matches nothing.", _FIX)


def _columns(graph: Graph, dataset: DatasetName) -> list[str] | None:
    known = graph.column_names(dataset)
    is_open = not known and graph.is_extracted(dataset)
    return None if is_open else [*known, *filter(None, graph.labels(dataset))]


def _idle_overrides(settings: Settings, graph: Graph) -> Iterator[Gap]:
    names = (name for dataset in graph.datasets for name in _names(graph, dataset))
    used = {each for n in names for each in settings.override_globs.matching(n.namespace, n.name)}
    for position, override in enumerate(settings.datasets):
        if position not in used:
            yield Gap(f"The `datasets` entry for `{override.match}` matches nothing.", _FIX)


def _names(graph: Graph, dataset: DatasetName) -> Iterator[DatasetName]:
    return filter(None, (dataset, graph.any_account(dataset)))
