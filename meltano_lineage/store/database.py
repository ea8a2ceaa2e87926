"""What the store needs of a database: queries, transactions and locks.

The store's SQL is in the subset that both SQLite and PostgreSQL take, with `?` or `:name` for
values. The two exceptions are `among` and `INDEXED BY`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from meltano_lineage.errors import BusyError, DamagedStoreError, SetupError, StoreDownError
from meltano_lineage.store.tables import FORMAT_VERSION

T = TypeVar("T")
Values = Sequence[Any] | Mapping[str, Any]

LOCK_PATIENCE_SECONDS = 600
WRITE_PATIENCE_SECONDS = 60
CANNOT_PUBLISH = "Cannot publish: deliveries are"


class Texts(list[str]):
    """The value for `among`."""

    def __conform__(self, _protocol: object) -> str:
        """sqlite3 binds what this gives."""
        return msgspec.json.encode(list(self)).decode()


def among(name: str) -> str:
    """The SQL for being one of the `Texts` of that name."""
    return f"IN (SELECT value FROM json_each(:{name}))"


class Database(ABC):
    path: Path
    """The project's own SQLite file, whether or not that is the store."""
    name: str
    """Where the store is, with no credentials."""
    is_kept = True
    """If not, this is a private copy that ends with the call."""
    is_shared = False
    """Whether workers with other logs use it too."""
    is_standing_in = False
    """For a shared store that is down."""
    _how_to_write = "Make its folder writable, or point MELTANO_SYS_DIR_ROOT at one that is."
    _how_to_restart = "move it away"

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def rows(self, query: str, values: Values = ()) -> list[Any]: ...

    @abstractmethod
    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """One runs at a time."""

    @abstractmethod
    def lock(
        self, name: str, patience: float = LOCK_PATIENCE_SECONDS
    ) -> AbstractContextManager[None]:
        """Keep other processes out. The lock dies with its holder."""

    @abstractmethod
    def verify(self) -> None:
        """Raise if the store is damaged in a way that queries would not show."""

    def is_replaced(self) -> bool:
        """Whether the store has to be opened again."""
        return False

    def execute(self, statement: str, values: Values = ()) -> None:
        self.rows(statement, values)

    def document(self, key: str, kind: type[T]) -> T | None:
        rows = self.rows("SELECT body FROM documents WHERE key = ?", (key,))
        return self.decode(rows[0][0], kind) if rows else None

    def save_document(self, key: str, value: object) -> None:
        self.execute(
            "INSERT INTO documents VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET body = excluded.body",
            (key, msgspec.json.encode(value)),
        )

    def decode(self, body: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError, TypeError):
            raise self.damaged("an entry cannot be read") from None

    def require_kept(self, refusal: str = CANNOT_PUBLISH) -> None:
        """For work that a private copy would lose: each publish would send every event again."""
        if not self.is_kept:
            raise SetupError(
                f"{refusal} recorded in {self.name}, which is not writable.", self._how_to_write
            )

    def damaged(self, how: str) -> DamagedStoreError:
        return DamagedStoreError(
            f"The store {self.name} is damaged: {how}.",
            f"Restore it from a backup, or {self._how_to_restart} to start again from the logs.",
        )

    def _busy(self) -> BusyError:
        return BusyError(
            f"Another meltano-lineage is using {self.name}.", "Try again when it has ended."
        )

    def _require_known(self, version: int) -> None:
        if version > FORMAT_VERSION:
            raise (StoreDownError if self.is_shared else SetupError)(
                f"{self.name} has format {version}, written by a newer meltano-lineage.",
                "Upgrade meltano-lineage.",
            )
