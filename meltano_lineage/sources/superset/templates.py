"""Superset's Jinja depends on who looks and on what they chose, so it is parsed and never run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from jinja2 import Environment, TemplateSyntaxError, nodes

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import has_jinja
from meltano_lineage.sources.bi.queries import Query, shared_query
from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.model import IGNORED, Session

_MOST_BRANCHES = 20
_PARSER = Environment(extensions=["jinja2.ext.do"])
_TEMPLATED = Gap(
    "Part of its SQL depends on Jinja, and is left out.",
    "Name tables and columns outside the template's tags.",
)


def analyse_query(sql: str, session: Session, analyser: Analyser) -> Query:
    """Of a template, keep only what is true whichever of its branches is taken."""
    return shared_query(readings(sql), session, analyser, _TEMPLATED)


def readings(template: str) -> list[str]:
    """The SQL with every first branch taken, every second, and so on. Values become IGNORED."""
    if not has_jinja(template):
        return [template]
    try:
        tree = _PARSER.parse(template)
        forks: list[nodes.If | nodes.For] = [*tree.find_all(nodes.If), *tree.find_all(nodes.For)]
        most = max(map(len, map(_branches, forks)), default=1)
        texts = ("".join(_text(tree.body, branch)) for branch in range(most))
        return list(dict.fromkeys(texts)) if most <= _MOST_BRANCHES else []
    except (TemplateSyntaxError, RecursionError):
        return [template]  # Such as PostgreSQL's nested array literal.


def _branches(node: nodes.If | nodes.For) -> list[list[nodes.Node]]:
    others = node.elif_ if isinstance(node, nodes.If) else []
    return [node.body, *(other.body for other in others), node.else_]


def _text(body: Iterable[nodes.Node], branch: int) -> Iterator[str]:
    for node in body:
        if isinstance(node, nodes.Output):
            yield from (
                n.data if isinstance(n, nodes.TemplateData) else IGNORED for n in node.nodes
            )
        elif isinstance(node, nodes.If | nodes.For):
            yield from _text(_branches(node)[: branch + 1][-1], branch)
        elif not isinstance(node, nodes.Assign | nodes.AssignBlock | nodes.Macro | nodes.ExprStmt):
            yield IGNORED
