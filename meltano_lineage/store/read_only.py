"""A shared store, for a role that may only read it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from meltano_lineage.errors import BusyError
from meltano_lineage.store.copying import add_rows, columns_of
from meltano_lineage.store.database import CANNOT_PUBLISH, T
from meltano_lineage.store.sqlite import PrivateDatabase

if TYPE_CHECKING:
    from meltano_lineage.store.postgres import PostgresDatabase

_REFERENCE = b"\0"
# Bodies are nearly all of a store, and a question needs few of them. JSON never starts with a NUL.
_BODY_OR_REFERENCE = """
CASE WHEN kind = 'definition' OR result = 'RUNNING' THEN body
ELSE decode('00', 'hex') || convert_to(id, 'UTF8') END
"""


class ReadOnlyCopy(PrivateDatabase):
    """What the call finds in its own checkout is added to this copy, and goes no further."""

    def __init__(self, shared: PostgresDatabase) -> None:
        super().__init__(shared)
        self._shared = shared
        try:
            self._copy()
        except BaseException:
            self.close()
            raise

    def _copy(self) -> None:
        with self._shared.snapshot(), self.transaction():
            for table, columns in columns_of(self).items():
                query = f"SELECT {', '.join(columns)} FROM {table}"
                if table == "runs":
                    query = query.replace("body", _BODY_OR_REFERENCE) + " ORDER BY rowid"
                add_rows(self, table, self._shared.rows(query))

    def close(self) -> None:
        self._shared.close()
        super().close()

    def require_kept(self, refusal: str = CANNOT_PUBLISH) -> None:
        self._shared.require_kept(refusal)

    def decode(self, body: bytes, kind: type[T]) -> T:
        if body.startswith(_REFERENCE):
            rows = self._shared.rows("SELECT body FROM runs WHERE id = ?", (body[1:].decode(),))
            if not rows:
                raise BusyError(f"An old run was just deleted from {self.name}.", "Try again.")
            [(body,)] = rows
        return self._shared.decode(body, kind)
