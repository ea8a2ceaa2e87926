"""Nodes by name or by label."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from difflib import get_close_matches

from meltano_lineage.errors import UsageError
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels
from meltano_lineage.graph.model import Node

_MOST_SUGGESTIONS = 8


def find(graph: Graph, text: str) -> Node:
    """The dataset or `dataset.column` that a name, or a dotted suffix of one, stands for."""
    for fold in (str, str.casefold):
        wanted = fold(text.strip())
        found = list(_by_dataset(graph, wanted, fold)) or list(_by_column(graph, wanted, fold))
        exact = [node for node in found if wanted in (fold(str(node)), fold(node.qualified))]
        if len(found := list(dict.fromkeys(exact or found))) == 1:
            return found[0]
        if found:
            names = [node.qualified for node in found[:_MOST_SUGGESTIONS]]
            more = f", and {len(found) - len(names):,} more" if len(found) > len(names) else ""
            raise UsageError(f"`{text}` is ambiguous.", f"It could be {', '.join(names)}{more}.")
    nearest = _nearest(graph, text)
    raise UsageError(
        f"No dataset or column is called `{text}`.",
        f"The nearest: {', '.join(nearest)}." if nearest else "`list` shows what there is.",
    )


def with_label(graph: Graph, label: str, *, inherited: bool = False) -> list[Node]:
    """The nodes that were given `key:value`, or with no colon any value for `key`.

    `inherited` adds the columns that their values reach.
    """
    labels = Labels(graph)
    given = [each for d in graph.datasets for own in labels.given(d).values() for each in own]
    known = set(map(str, given))
    found = list(dict.fromkeys(each.source for each in given if each.matches(label)))
    if not found:
        listed = ", ".join(sorted(known)[:20])
        fix = f"There are: {listed}." if known else "The `labels` setting adds some."
        raise UsageError(f"Nothing has the label `{label}`.", fix)
    return labels.carrying(label) if inherited else found


def _ends_with(full: str, suffix: str) -> bool:
    return full.endswith(suffix) and (
        len(full) == len(suffix) or full[-len(suffix) - 1] in "./" or suffix.startswith("/")
    )


def _by_dataset(graph: Graph, text: str, fold: Callable[[str], str]) -> Iterator[Node]:
    splits = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "." and at]
    for dataset in graph.datasets:
        node = Node.of(dataset)
        full = fold(node.qualified)
        if text and _ends_with(full, text):
            yield node
        for owner, column in splits:
            if _ends_with(full, owner):
                yield from (
                    Node.of(dataset, c) for c in graph.column_names(dataset) if fold(c) == column
                )


def _by_column(graph: Graph, text: str, fold: Callable[[str], str]) -> Iterator[Node]:
    for dataset in graph.datasets:
        yield from (Node.of(dataset, c) for c in graph.column_names(dataset) if fold(c) == text)


def _nearest(graph: Graph, text: str) -> list[str]:
    """Compare names as short as the one given: datasets first, then the columns of the closest."""

    def closest(nodes: list[Node], wanted: str, count: int) -> list[Node]:
        by_suffix: dict[str, list[Node]] = {}
        for node in nodes:
            parts = node.qualified.casefold().rpartition("/")[2].split(".")
            by_suffix.setdefault(".".join(parts[-wanted.count(".") - 1 :]), []).append(node)
        suffixes = get_close_matches(wanted, by_suffix, count)
        return [node for suffix in suffixes for node in by_suffix[suffix]]

    wanted = text.casefold().rpartition("/")[2]
    datasets = [Node.of(dataset) for dataset in graph.datasets]
    owners = closest(datasets, wanted.rpartition(".")[0], 3) if "." in wanted else datasets[:200]
    columns = [Node.of(o.dataset, c) for o in owners for c in graph.column_names(o.dataset)]
    return list(dict.fromkeys(map(str, closest(datasets + columns, wanted, 3))))[:_MOST_SUGGESTIONS]
