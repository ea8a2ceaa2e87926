"""What can go wrong, split by what to do next."""

from __future__ import annotations

PSYCOPG_FIX = (
    "Add ` psycopg[binary]` to the end of the utility's `pip_url`, and run `meltano install`."
)


class LineageError(Exception):
    """A failure that the user can act on. Neither part may quote a secret or a record."""

    def __init__(self, reason: str, fix: str) -> None:
        super().__init__(f"{reason} {fix}")
        self.reason = reason
        self.fix = fix


class UsageError(LineageError):
    """The call itself is wrong: an option, an argument or a name."""


class SetupError(LineageError):
    """A file or setting of the project has to change."""


class DamagedStoreError(SetupError):
    """The store has to be restored or moved away; waiting does not help."""


class StoreDownError(SetupError):
    """The shared store cannot be used. A step goes on without it."""


class BusyError(LineageError):
    """Another process is doing the same work; trying later is enough."""


class NoProjectError(SetupError):
    """There is no meltano.yml where one was looked for."""


class SnapshotError(LineageError):
    """A file of the snapshot cannot be read, so no plan can be trusted."""
