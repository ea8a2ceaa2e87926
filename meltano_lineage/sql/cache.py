"""SQL is analysed again only when it, or a table that it names, has changed."""

from __future__ import annotations

import gc
import hashlib
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from meltano_lineage.core.datasets import Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.sql.model import Session, Statement

_MOST_IDLE = 2000


class _Analysis(Struct, omit_defaults=True):
    asked: list[tuple[str, bool]]
    answers: str
    """A digest of the tables that the look-ups found."""
    statements: list[Statement]
    asked_files: list[DatasetName] = msgspec.field(default_factory=list)

    def packed(self) -> msgspec.Raw:
        """As a JSON string. Names repeat so much that it shrinks to a tenth."""
        return msgspec.Raw(msgspec.json.encode(zlib.compress(msgspec.json.encode(self), 1)))

    @staticmethod
    def unpacked(body: msgspec.Raw) -> _Analysis:
        compressed = msgspec.json.decode(body, type=bytes)
        return msgspec.json.decode(zlib.decompress(compressed), type=_Analysis)


class Analyser:
    """`remembered` is what an earlier analyser found `worth_keeping`."""

    def __init__(
        self, warehouse: Warehouse, remembered: dict[str, msgspec.Raw] | None = None
    ) -> None:
        self.warehouse = warehouse
        self._used: dict[str, msgspec.Raw] = {}
        self._remembered = remembered or {}

    def analyse(self, sql: str, session: Session, target: str | None = None) -> list[Statement]:
        """Analyse a script. Its last bare query writes `target`, a dotted name as it is stored."""

        def find(name: str | DatasetName, ignore_case: bool) -> Dataset | None:
            full = DatasetName(session.namespace, name) if isinstance(name, str) else name
            return self.warehouse.find(full, ignore_case=ignore_case)

        def noted(name: str | DatasetName, ignore_case: bool) -> Dataset | None:
            if isinstance(name, str):
                asked[name, ignore_case] = None
            else:
                files[name] = None
            return find(name, ignore_case)

        def answers(tables: list[tuple[str, bool]], files: list[DatasetName]) -> str:
            return _digest(*(find(*each) for each in tables), *map(self.warehouse.find, files))

        key = _key(sql, session, target)
        if body := self._used.get(key) or self._remembered.get(key):
            known = _Analysis.unpacked(body)
            if known.answers == answers(known.asked, known.asked_files):
                self._used[key] = body
                return known.statements

        from meltano_lineage.sql.script import analyse_script

        asked: dict[tuple[str, bool], None] = {}
        files: dict[DatasetName, None] = {}
        statements = analyse_script(sql, session, noted, target)
        gc.collect(0)  # Its syntax trees are cycles, which would otherwise pile up.
        found = answers(list(asked), list(files))
        self._used[key] = _Analysis(list(asked), found, statements, list(files)).packed()
        return statements

    def sketch(self, sql: str, session: Session, target: str | None = None) -> list[Statement]:
        """An analysis whose tables are right, though their columns may have changed since."""
        if body := self._remembered.get(_key(sql, session, target)):
            return _Analysis.unpacked(body).statements
        return self.analyse(sql, session, target)

    def worth_keeping(self) -> dict[str, msgspec.Raw] | None:
        """None if nothing was analysed anew. A run of a few models keeps the others' analyses."""
        if all(self._remembered.get(key) == body for key, body in self._used.items()):
            return None
        replaced = {key.rpartition(" ")[0] for key in self._used}
        idle = [
            (key, body)
            for key, body in self._remembered.items()
            if key.startswith(_analyser_version()) and key.rpartition(" ")[0] not in replaced
        ]
        return dict(idle[-_MOST_IDLE:]) | self._used


def _key(sql: str, session: Session, target: str | None) -> str:
    """All but its last word is equal for the versions of one table's SQL."""
    own = _digest(sql, session, target)
    return f"{_analyser_version()} {_digest(session, target) if target else own} {own}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


@cache
def _analyser_version() -> str:
    """Changes with this package's code, which includes the rule for literals, and with sqlglot."""
    resolver, parser = Path(__file__).parent, find_spec("sqlglot")
    code = [*sorted(resolver.glob("*.py")), *sorted((resolver.parent / "core").glob("*.py"))]
    installed = Path(parser.origin if parser and parser.origin else ".")
    # By content: some installers give every file the same time.
    versions = sorted(path.name for path in installed.parent.parent.glob("sqlglot*-info"))
    return _digest([file.read_bytes() for file in code], versions, installed.stat().st_mtime_ns)
