"""Adds to a YAML text without rewriting it, so that every comment, quote and indent stays."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

Addition = dict[str, Any] | list[Any]


@dataclass
class _Node:
    """A value and where it stands. ruamel's own nodes do not say where an alias does."""

    event: Any
    end: int
    children: list[_Node] = field(default_factory=list)
    target: _Node | None = None
    """What an alias stands for."""

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, events.MappingStartEvent)

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))

    @property
    def members(self) -> Iterator[tuple[_Node, _Node]]:
        children = self.children if self.is_mapping else []
        return zip(children[::2], children[1::2], strict=True)

    def member(self, name: str) -> tuple[_Node, _Node] | None:
        """A key and its value, which may be merged in with `<<`."""
        own = {getattr(key.event, "value", None): (key, value) for key, value in self.members}
        if name in own or "<<" not in own:
            return own.get(name)
        merged = own["<<"][1].target or own["<<"][1]
        bases = [merged] if merged.is_mapping else merged.children
        return next(filter(None, ((base.target or base).member(name) for base in bases)), None)


def with_addition(text: str, path: Sequence[str | int], addition: Addition) -> str:
    """Append to the list or mapping at `path`, which is made if it is empty or absent.

    >>> with_addition("a: [1]  # one", ["a"], [2])
    'a: [1, 2]  # one'
    """
    root = _parse(text)
    editor = _Editor(text, root)
    if root is None or not (root.children or root.is_flow):
        return editor.with_lines(len(text), _nested(path, addition), 0)
    node = root
    for depth, step in enumerate(path):
        if isinstance(step, int):
            node = node.children[step].target or node.children[step]
        elif not (member := node.member(step)):
            return editor.appended(node, _nested(path[depth:], addition))
        elif not (member[1].target or member[1]).children:
            return editor.filled(node, *member, _nested(path[depth + 1 :], addition))
        else:
            node = member[1].target or member[1]
    return editor.appended(node, addition)


def _nested(path: Sequence[str | int], addition: Addition) -> Addition:
    return {str(path[0]): _nested(path[1:], addition)} if path else addition


def _parse(text: str) -> _Node | None:
    document = _Node(None, 0)
    open_nodes, anchors = [document], dict[str, _Node]()
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionEndEvent):
            node = open_nodes.pop()
            node.end = event.end_mark.index if node.is_flow else node.children[-1].end
        elif isinstance(event, events.NodeEvent):
            node, siblings = _Node(event, event.end_mark.index), open_nodes[-1].children
            if isinstance(event, events.AliasEvent):
                node.target = anchors[event.anchor]
            elif event.anchor:
                anchors[event.anchor] = node
            if event.start_mark.index == node.end and open_nodes[-1].is_mapping and siblings:
                colon = re.compile(r"[ \t]*:?").match(text, siblings[-1].end)
                node.end = colon.end() if colon else node.end  # No value has no place of its own.
            siblings.append(node)
            if isinstance(event, events.CollectionStartEvent):
                open_nodes.append(node)
    return next(iter(document.children), None)


class _Editor:
    """Writes new values with the line ends and indents that the text has."""

    def __init__(self, text: str, root: _Node | None) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indents = dict(reversed(list(self._indents(root)))) if root else {}
        self._mapping_indent, self._dash_indent = indents.get(True, 2), indents.get(False, 0)

    def appended(self, node: _Node, addition: Addition) -> str:
        if not node.is_flow:
            return self.with_lines(node.end, addition, self._column(node))
        at = node.children[-1].end if node.children else node.end - 1
        separator = ", " if node.children else ""
        return self._text[:at] + separator + _flow(addition)[1:-1] + self._text[at:]

    def filled(self, parent: _Node, key: _Node, empty: _Node, value: Addition) -> str:
        """Put a value in the place of nothing, `null`, `[]` or `{}`."""
        colon = self._text.index(":", key.end) + 1
        anchor = f" &{empty.event.anchor}" if empty.event.anchor and not empty.target else ""
        head = self._text[:colon] + anchor
        # Comments stand between the two where the empty value has a line of its own.
        between = self._text[colon : min(empty.event.start_mark.index, empty.end)].rstrip(" ")
        if parent.is_flow:
            return f"{head}{between} {_flow(value)}{self._text[empty.end :]}"
        head += between.rstrip()
        self._text = head + self._text[empty.end :]
        indent = self._mapping_indent if isinstance(value, dict) else self._dash_indent
        return self.with_lines(len(head), value, self._column(parent) + indent)

    def with_lines(self, after: int, addition: Addition, column: int) -> str:
        """Insert a block below the line that `after` is in, or ends."""
        text = self._text
        at = text.find("\n", max(after - 1, 0)) + 1 or len(text)
        start = "" if text[:at].endswith("\n") or not text else self._newline
        lines = (" " * column + line + self._newline for line in self._block(addition))
        return text[:at] + start + "".join(lines) + text[at:]

    def _block(self, addition: Addition) -> list[str]:
        yaml, dash = YAML(), self._dash_indent
        yaml.width = 2**20
        yaml.indent(mapping=self._mapping_indent, sequence=dash + 2, offset=dash)
        yaml.dump(addition, written := io.StringIO())
        lines = written.getvalue().splitlines()
        return [line[dash:] for line in lines] if isinstance(addition, list) else lines

    def _column(self, node: _Node) -> int:
        """Of a block's keys or dashes. The parser's mark is at the first, or just behind it."""
        mark = node.event.end_mark
        if node.is_mapping:
            return int(node.children[0].event.start_mark.column)
        return int(mark.column - (self._text[mark.index] != "-"))

    def _indents(self, node: _Node) -> Iterator[tuple[bool, int]]:
        """Whether each nested block is a mapping, and how far it stands from its key."""
        for _, value in node.members:
            if value.children and not value.is_flow:
                yield value.is_mapping, self._column(value) - self._column(node)
                yield from self._indents(value)


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
