"""The SQL test cases of sqllineage, sqlglot and OpenLineage. The manual has the method."""

import json
import re
from collections import Counter

from meltano_lineage.core.kinds import DIRECT_KINDS
from tests.support.analyser import analyse

SUITES = ("openlineage", "sqlglot", "sqllineage_column", "sqllineage_table")
LEFT_OUT = {"convention", "suite wrong"}
RESULT = "result"


def statements_of(case):
    stored = str.upper if case["dialect"] in {"snowflake", "oracle"} else str
    tables = {stored(t): list(map(stored, c)) for t, c in (case.get("schemas") or {}).items()}
    return analyse(case["sql"], case["dialect"], tables, RESULT)


def edges_of(statements, kinds=None):
    return {
        tuple(map(str.lower, (origin.dataset.name, origin.column, s.output.name.name, column)))
        for s in statements
        if s.output
        for column, origins in s.output.origins.items()
        for origin in origins
        if kinds is None or origin.kind in kinds
    }


def end_to_end(edges):
    """From the columns that nothing feeds to those that nothing reads."""
    pairs = {(edge[:2], edge[2:]) for edge in edges}
    fed = {target for source, target in pairs if source != target}
    read = {source for source, target in pairs if source != target}
    while more := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs |= more
    return {source + target for source, target in pairs if source not in fed and target not in read}


def compare_edges(case, statements):
    """Some suites count a condition as a source, so a condition is neither missing nor extra."""
    expected = {tuple(map(str.lower, edge)) for edge in case["edges"]}
    named = {edge[3] for edge in expected}
    found = []
    for edges in (edges_of(statements), edges_of(statements, DIRECT_KINDS)):
        if case.get("end_to_end"):
            edges = end_to_end(edges) | (edges & expected)
        if only := case.get("only_columns"):
            edges = {edge for edge in edges if edge[2:] in {(RESULT, n.lower()) for n in only}}
        # `?` is a column with no alias.
        found.append({(*e[:3], "?") if "?" in named and e[3] not in named else e for e in edges})
    every, direct = found
    return expected - every, direct - expected


def spelt(dataset):
    """The suites give a location as its statement does, and not by OpenLineage's naming."""
    namespace, name = dataset.name.namespace, dataset.name.name.lower()
    if namespace == "db":
        return name
    url = f"{namespace}/{name.lstrip('/')}".replace("gs://", "gcs://")
    return re.sub(r"wasbs://(\w+)@([^/]+)", r"https://\2/\1", url)


def compare_tables(case, statements):
    def same(ours, theirs):
        """The suites complete names by defaults of their own."""
        return f".{ours}".endswith(f".{theirs}") or f".{theirs}".endswith(f".{ours}")

    found = {
        "inputs": {spelt(table) for s in statements for table in s.inputs},
        "outputs": {spelt(s.output) for s in statements if s.output} - {RESULT},
    }
    between = found["inputs"] & found["outputs"] if case.get("end_to_end") else set()
    missing, extra = set(), set()
    for side, ours in found.items():
        theirs = {(name.rstrip("/") if "://" in name else name).lower() for name in case[side]}
        missing |= {name for name in theirs if not any(same(our, name) for our in ours)}
        extra |= {our for our in ours - between if not any(same(our, name) for name in theirs)}
    return missing, extra


def outcome(case):
    statements = statements_of(case)
    missing, extra = (compare_edges if "edges" in case else compare_tables)(case, statements)
    if not missing and not extra:
        return "same"
    if not missing and case["sql"].lower().startswith("rename table"):
        return "follows a rename"  # The suite forgets renamed tables.
    if (
        case["sql"].startswith("USE ")
        and {re.sub(r"\.(dbo|default)\.", ".", n) for n in extra} == missing
    ):
        return "has the default schema"
    if not missing and "EXTERNAL TABLE" in case["sql"] and all("://" in name for name in extra):
        return "reads an external table's files"
    if extra or not any(statement.gaps for statement in statements):
        return f"{'wrong' if extra else 'silent'}: {case['id']}"
    return "a gap"


def test_no_edge_is_wrong_and_nothing_is_missing_silently(outside):
    outcomes = Counter(
        outcome(case)
        for suite in SUITES
        for case in json.loads((outside / f"sql-suites/{suite}.json").read_text())["cases"]
        if case.get("verdict") not in LEFT_OUT
    )
    assert outcomes == {
        "same": 621,
        "reads an external table's files": 1,
        "has the default schema": 2,
        "follows a rename": 4,
        "a gap": 1,
    }
