"""Reading logs in tests."""

from pathlib import Path

from meltano_lineage.logs.reader import LogReader, ReaderState

RECORDINGS = Path(__file__).parents[1] / "recordings" / "runs"


def log_of(case):
    return RECORDINGS / case / "logs" / "meltano.jsonl"


def read(path, state=None, **options):
    """The finished runs, and the reader."""
    reader = LogReader(state or ReaderState(), **options)
    return [run for batch in reader.read([str(path)]) for run in batch], reader


def all_runs(path, **options):
    finished, reader = read(path, **options)
    return sorted(finished + reader.open_runs(), key=lambda run: run.started)
