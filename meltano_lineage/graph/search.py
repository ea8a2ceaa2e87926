"""Nodes by name or by label."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from meltano_lineage.errors import UsageError
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels
from meltano_lineage.graph.model import Node

_MOST_SUGGESTIONS = 8


def find(graph: Graph, text: str) -> Node:
    """The dataset or `dataset.column` that a name, or a dotted suffix of one, stands for."""
    if node := _named(graph, text):
        return node
    nearest = _nearest(graph, text)
    raise UsageError(
        f"No dataset or column is called `{text}`.",
        f"The nearest: {', '.join(nearest)}." if nearest else "`list` shows what there is.",
    )


def find_all(graph: Graph, text: str) -> list[Node]:
    """As `find`, or for a glob that is no node's name, the nodes that it matches."""
    if not set(text) & set("*?["):
        return [find(graph, text)]
    if node := _named(graph, text):
        return [node]
    if found := list(_matching(graph, text.strip())):
        return found
    raise UsageError(f"No dataset or column matches `{text}`.", "`list` shows what there is.")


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


def _named(graph: Graph, text: str) -> Node | None:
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
    return None


def _matching(graph: Graph, glob: str) -> Iterator[Node]:
    """A dataset that matches stands for its columns. Only a glob with a `/` sees namespaces."""
    glob = glob.casefold()
    splits = _splits(glob) + [("*", glob)] * ("." not in glob)
    for dataset in graph.datasets:
        full = (Node.of(dataset).qualified if "/" in glob else dataset.name).casefold()
        if _ends_like(full, glob):
            yield Node.of(dataset)
        elif globs := [column for owner, column in splits if _ends_like(full, owner)]:
            for name in graph.column_names(dataset):
                if any(fnmatchcase(name.casefold(), each) for each in globs):
                    yield Node.of(dataset, name)


def _ends_like(full: str, glob: str) -> bool:
    return fnmatchcase(full, glob) or fnmatchcase(full, f"*[./]{glob.removeprefix('/')}")


def _splits(text: str) -> list[tuple[str, str]]:
    """Each way to read a name as a dataset and its column."""
    return [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "." and at]


def _ends_with(full: str, suffix: str) -> bool:
    return full.endswith(suffix) and (
        len(full) == len(suffix) or full[-len(suffix) - 1] in "./" or suffix.startswith("/")
    )


def _by_dataset(graph: Graph, text: str, fold: Callable[[str], str]) -> Iterator[Node]:
    splits = _splits(text)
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
