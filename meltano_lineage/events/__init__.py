"""OpenLineage events, as plain dictionaries.

Importing openlineage-python's classes takes longer than most commands do, and encoding them is
a hundred times slower. The tests check that both give the same JSON.
"""

from meltano_lineage.events.envelope import Event, encode
from meltano_lineage.events.files import read_events, write_events

__all__ = ["Event", "encode", "read_events", "write_events"]
