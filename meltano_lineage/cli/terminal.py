"""Getting messages to the person, wherever Meltano sends our output."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TextIO

from meltano_lineage.core.process import under_meltano
from meltano_lineage.core.text import printable
from meltano_lineage.errors import LineageError

if TYPE_CHECKING:
    from rich.console import Console

_LONG_READ_BYTES = 50_000_000


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def message_stream() -> TextIO:
    """Meltano 4 turns a utility's stderr into log records, which the console may not show."""
    if under_meltano() and sys.stdout.isatty() and not sys.stderr.isatty():
        return sys.stdout
    return sys.stderr


def say(message: str) -> None:
    print(printable(message), file=message_stream(), flush=True)


def warn(message: str) -> None:
    say(f"Warning: {message}")


def fail(message: str) -> None:
    """Print an error. There is no result then, so it may take stdout if stderr leads nowhere."""
    stream = sys.stdout if _stderr_is_hidden() else message_stream()
    print(printable(f"Error: {message}"), file=stream, flush=True)


def explained(error: Exception) -> str:
    """What to tell the user. With LINEAGE_TRACEBACK, an unexpected error is raised again."""
    if isinstance(error, LineageError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Allow it more, or give it smaller files."
    if os.environ.get("LINEAGE_TRACEBACK"):
        raise error
    # The exception's text may quote a setting or a record.
    return (
        f"Unexpected {type(error).__name__}, which is a fault in meltano-lineage. "
        "Set LINEAGE_TRACEBACK=1 to see where."
    )


def _stderr_is_hidden() -> bool:
    major = os.environ.get("MELTANO_USER_AGENT", "").removeprefix("Meltano/").partition(".")[0]
    if not under_meltano() or not major.isdigit() or int(major) < 4:
        return False
    from meltano_lineage.project import Project
    from meltano_lineage.project.logging_config import find_logs

    try:
        return not find_logs(Project.find()).console
    except LineageError:
        return True


def console(stream: TextIO | None = None) -> Console:
    """A console that takes no text for markup."""
    from rich.console import Console

    stream = stream or sys.stdout
    width = None if stream.isatty() else 10_000  # a pipe has no edge to wrap at
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


@contextmanager
def progress(
    label: str, worth_showing: int = _LONG_READ_BYTES
) -> Iterator[Callable[[int, int], None]]:
    """A callback for (done, total) that draws a bar once the work turns out to be long."""
    with ExitStack() as stack:
        update: Callable[[int, int], None] | None = None

        def advance(done: int, total: int) -> None:
            nonlocal update
            if update is None and total >= worth_showing and message_stream().isatty():
                update = _start_bar(stack, label)
            if update:
                update(done, total)

        yield advance


def _start_bar(stack: ExitStack, label: str) -> Callable[[int, int], None]:
    from rich.progress import Progress

    bar = Progress(console=console(message_stream()), transient=True, redirect_stdout=False)
    task = stack.enter_context(bar).add_task(label)
    return lambda done, total: bar.update(task, completed=done, total=total)


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()
