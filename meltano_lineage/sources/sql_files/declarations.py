"""The columns that SQL files give to tables which something else reads, such as dbt's sources."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from sqlglot import exp

from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.sources.sql_files.scripts import Script, migration_order
from meltano_lineage.sql import Analyser
from meltano_lineage.sql.dialects import rules_for

_DDL = re.compile(r"\b(create|alter|rename|sp_rename)\b", re.IGNORECASE)
_PROBE = "meltano_lineage_probe"
_Columns = list[Column] | None


def declared_tables(
    scripts: Sequence[Script], wanted: Collection[DatasetName], analyser: Analyser
) -> list[Dataset]:
    """Each as the files that create it agree on it, and as the others then alter it.

    Those are taken in the order of their paths, with numbers by value, as migrations are.
    """
    ordered = sorted(filter(_has_ddl, scripts), key=migration_order)
    created: dict[DatasetName, list[_Columns]] = {name: [] for name in wanted}
    later = []
    for script in ordered:
        analyser.warehouse = Warehouse()
        found = dict(_after(script, wanted, analyser))
        for name in filter(found.get, found):
            created[name].append(found[name])
        later.append((script, [name for name in found if not found[name]]))
    tables = {
        name: each[0] for name, each in created.items() if each and each == each[:1] * len(each)
    }
    for script, names in later:
        known = [name for name in names if tables.get(name)]
        analyser.warehouse = Warehouse(Dataset(name, tables[name]) for name in known)
        tables.update(_after(script, known, analyser))
    return [Dataset(name, columns) for name, columns in tables.items() if columns]


def _after(
    script: Script, tables: Collection[DatasetName], analyser: Analyser
) -> Iterator[tuple[DatasetName, _Columns]]:
    """What `SELECT *` would read at the end of the script, from each table that it names."""
    session, words = script.session, _words_of(script.text)
    named = [t for t in tables if t.namespace == session.namespace and _words(t) <= words]
    if not named:
        return
    rules = rules_for(session.dialect)

    def query(table: DatasetName) -> str:
        name = table.name.upper() if rules.fold("a") == "A" else table.name
        parts = (exp.to_identifier(part, quoted=True) for part in name.split("."))
        quoted = ".".join(part.sql(rules.dialect) for part in parts)
        return f"\n;\nCREATE VIEW {_PROBE} AS SELECT * FROM {quoted}"

    statements = analyser.analyse(script.text + "".join(map(query, named)), session)
    probes = (s for s in statements if s.output and _PROBE in s.output.name.name.lower())
    read = {t.name.name.casefold(): t for s in probes if s.defines_output for t in s.inputs}
    left_out = [s.sql.casefold() for s in statements if s.gaps and not (s.output or s.inputs)]
    for table in named:
        is_unsure = any(_DDL.search(sql) and _words(table) <= _words_of(sql) for sql in left_out)
        found = read.get(table.name.casefold())
        yield table, found.columns if found and not is_unsure else None


def _words(table: DatasetName) -> set[str]:
    return _words_of(table.name.rpartition(".")[2])


def _words_of(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _has_ddl(script: Script) -> bool:
    return bool(_DDL.search(script.text))
