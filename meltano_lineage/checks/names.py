"""What `check` says of names that miss each other: globs in the settings, and Oracle's tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.text import matches
from meltano_lineage.graph import Graph
from meltano_lineage.history import History
from meltano_lineage.settings.labels import may_apply
from meltano_lineage.settings.utility import DatasetOverride, LabelRule
from meltano_lineage.sources.source import Finding
from meltano_lineage.store.runs import Selection

_FIX = "Correct or remove it, unless it is for a job that has yet to run. `list` shows the names."


def name_findings(history: History, selection: Selection) -> list[Finding]:
    """A glob that matches nothing is only advice, as it may be meant for what is yet to come."""
    settings, graph = history.settings, Graph.from_events(history.current_events(selection))
    if not graph.datasets:
        return []
    idle = list(_idle_labels(settings.labels, graph))
    if settings.datasets:
        before = Graph.from_events(history.events_before_renaming(selection))
        idle += _idle_overrides(settings.datasets, before)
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


def _idle_labels(rules: Iterable[LabelRule], graph: Graph) -> Iterator[Gap]:
    for rule in rules:
        if not any(_labels(rule, graph, dataset) for dataset in graph.datasets):
            column = f" and the column `{rule.column}`" if rule.column else ""
            yield Gap(f"The `labels` rule for `{rule.dataset}`{column} matches nothing.", _FIX)


def _labels(rule: LabelRule, graph: Graph, dataset: DatasetName) -> bool:
    known = graph.column_names(dataset)
    is_open = not known and graph.is_extracted(dataset)
    columns = None if is_open else [*known, *filter(None, graph.labels(dataset))]
    return any(may_apply(rule, name, columns) for name in _names(graph, dataset))


def _idle_overrides(overrides: Iterable[DatasetOverride], graph: Graph) -> Iterator[Gap]:
    names = [name for dataset in graph.datasets for name in _names(graph, dataset)]
    for override in overrides:
        if not any(matches(override.match, name.namespace, name.name) for name in names):
            yield Gap(f"The `datasets` entry for `{override.match}` matches nothing.", _FIX)


def _names(graph: Graph, dataset: DatasetName) -> Iterator[DatasetName]:
    return filter(None, (dataset, graph.any_account(dataset)))
