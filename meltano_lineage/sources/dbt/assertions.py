"""dbt's tests, as assertions about the datasets that they test."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from meltano_lineage.core.literals import blank_label
from meltano_lineage.core.text import dotted
from meltano_lineage.logs.commands import hidden
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest
from meltano_lineage.sources.dbt.outcomes import NodeOutcome
from meltano_lineage.sources.dbt.tables import Tables
from meltano_lineage.store.evidence.dbt import Assertion

_QUOTED = re.compile(r"""["']([^"']+)["']""")
_WITHOUT_DATA = {"unique", "not_null", "relationships", "singular", "unit_test"}


def assertions_of(
    outcome: NodeOutcome, manifest: Manifest, tables: Tables, verb: str | None
) -> list[Assertion]:
    test = outcome.node
    plain = "unit_test" if test.resource_type == "unit_test" else "singular"
    assertions = []
    for subject in _subjects(test, manifest):
        table = tables.unaliased(tables.declare(subject))
        column = (test.column_name or "").strip('"`')
        stored = [c.name for c in table.columns or () if c.name.casefold() == column.casefold()]
        assertion = Assertion(
            table.name,
            test.name,
            test.test_metadata.name if test.test_metadata else plain,
            outcome.status == "success",
            stored[0] if len(stored) == 1 else column or None,
            # Under `error_if`, a test of severity `error` may only warn.
            "warn" if outcome.status == "warn" else str(test.config.severity or "error").lower(),
            hidden(test.unique_id),
            subject.unique_id,
            job_of_tests(subject, verb),
        )
        assertions.append(without_arguments(assertion))
    return assertions


def removed_from(manifest: Manifest, tests: Iterable[Assertion]) -> list[Assertion]:
    """Those stored without an id are known by the start of their name."""
    if not (earlier := {(test.dataset, test.name, test.id): test for test in tests}):
        return []
    nodes = [node for node in manifest.by_id.values() if node.is_test]
    ids = {hidden(node.unique_id) for node in nodes}
    return [
        test
        for test in earlier.values()
        if not (test.id in ids if test.id else any(n.name.startswith(test.name) for n in nodes))
    ]


def without_arguments(test: Assertion) -> Assertion:
    """dbt names a generic test after its arguments, as in `accepted_values_orders_ssn__123`."""
    column = test.column and blank_label(test.column)  # It may be an expression.
    start = re.match(rf"(\w*?_)??{re.escape(test.assertion)}_", test.name)
    if not start or (test.assertion in _WITHOUT_DATA and column == test.column):
        return replace(test, column=column)
    subject = filter(None, (test.dataset.name.rpartition(".")[2], column))
    return replace(test, name=start[0] + "_".join(subject).lower(), column=column)


def job_of_tests(tested: DbtNode, verb: str | None) -> str:
    """As openlineage-dbt spells it."""
    name = tested.unique_id
    name = name if tested.resource_type == "source" else name.partition(".")[2]
    suffix = "build.test" if verb == "build" else "test"
    return dotted(tested.database, tested.schema, name, suffix)


def _subjects(test: DbtNode, manifest: Manifest) -> list[DbtNode]:
    """A singular test is about every relation that it reads, and a generic test about one."""
    if not test.test_metadata and test.resource_type == "test":
        return manifest.parents(test)
    ids = [test.attached_node] if test.attached_node else test.depends_on.nodes
    nodes = [manifest.by_id[i] for i in ids if i in manifest.by_id]
    if len(nodes) > 1 and test.test_metadata:
        names = _QUOTED.findall(str(test.test_metadata.kwargs.model))
        nodes = [node for node in nodes if [node.source_name, node.name] == names]
    return [node for node in nodes[:1] if not node.is_ephemeral]
