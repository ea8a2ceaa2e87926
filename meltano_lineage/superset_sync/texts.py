"""The text that describes a column: where it comes from, and without its Markdown."""

from __future__ import annotations

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph import Graph, Node
from meltano_lineage.superset_sync.models import Models, by_name

# With HTML on, the parser would take `<null>` and `array<int>` for tags.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_LINE_BREAK = re.compile(r"<br ?/?>|</(?:p|li)>", re.IGNORECASE)
_FORMATTING = re.compile(r"</?(?:[biup]|em|strong|code|[uo]l|li|a)>|<a href=[^<>]*>", re.IGNORECASE)


@cache
def plain_text(markdown: str) -> str:
    lines = _text(SyntaxTreeNode(_MARKDOWN.parse(markdown))).split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))


def _text(node: SyntaxTreeNode) -> str:
    parts = map(_text, node.children)
    match node.type:
        case "text":
            return _FORMATTING.sub("", _LINE_BREAK.sub("\n", node.content))
        case "code_inline" | "code_block" | "fence":
            return node.content
        case "softbreak":
            return " "
        case "hardbreak":
            return "\n"
        case "list_item":
            return f"{node.info}{'.' if node.info else '-'} " + "\n".join(parts)
        case "tr":
            return " | ".join(parts)
        case "em" | "strong" if _is_inside_word(node):  # such as `price*quantity*rate`
            return node.markup + "".join(parts) + node.markup
        case "inline" | "em" | "strong" | "s" | "link" | "image":
            return "".join(parts)
    return "\n".join(parts)


def _is_inside_word(node: SyntaxTreeNode) -> bool:
    before, after = node.previous_sibling, node.next_sibling
    texts = [each.content if each and each.type == "text" else "" for each in (before, after)]
    return texts[0][-1:].isalnum() and texts[1][:1].isalnum()


def inherited(graph: Graph, models: Models, table: DatasetName, column: str) -> str | None:
    """The nearest description upstream, if every way to the column only copies and all agree."""
    name = by_name({name: name for name in graph.info(table).types}, column)
    queue = [Node.of(table, name)] if name else []
    texts: set[str | None] = set()
    for node in queue:
        model = models.named(node.dataset)
        text = model and plain_text(model.description(node.field))
        edges = [edge for edge in graph.edges_into(node) if edge.source != node]
        if text:
            texts.add(text)
        elif not edges:
            texts.add(None if model and not model.is_source else _declared(graph, node))
        elif all(edge.kind == "copied" for edge in edges):
            queue += {edge.source for edge in edges}.difference(queue)
        else:
            return None
    return texts.pop() if len(texts) == 1 else None


def _declared(graph: Graph, node: Node) -> str | None:
    columns = graph.info(node.dataset).columns or ()
    return next((plain_text(c.description or "") for c in columns if c.name == node.field), None)
