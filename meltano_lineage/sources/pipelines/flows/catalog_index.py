"""The streams of a catalog, by the names under which a tap's lines mention them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from meltano_lineage.singer.catalogs import CatalogStream


class CatalogIndex:
    def __init__(self, catalog: Mapping[str, CatalogStream]) -> None:
        uses = Counter(entry.stream for entry in catalog.values())
        self._by_name = {e.stream: e for e in catalog.values() if uses[e.stream] == 1} | {**catalog}
        self._by_table: dict[str | None, list[CatalogStream]] = defaultdict(list)
        for entry in catalog.values():
            for name in {entry.table_name, entry.stream}:
                self._by_table[name].append(entry)

    def find(self, name: str | None, table: Sequence[str] = ()) -> list[CatalogStream]:
        """The stream of this name, or those that the parts of a table's name may mean."""
        named = self._by_name.get(name) if name else None
        if not table or (named and named.id == name):
            return [named] if named else []
        *qualifiers, bare = table
        found = [
            entry
            for entry in self._by_table.get(bare, ())
            if all(_is_in(entry, qualifier) for qualifier in qualifiers)
        ]
        return [entry for entry in found if entry.selected] or found[:1]


def _is_in(entry: CatalogStream, qualifier: str) -> bool:
    """A catalog that names no database or schema contradicts none."""
    places = {entry.database_name, entry.schema_name} - {None}
    if places or entry.id.endswith(f"-{entry.table_name or entry.stream}"):
        return qualifier in places or entry.id.startswith(f"{qualifier}-")
    return True
