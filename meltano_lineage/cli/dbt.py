"""Events for a compiled dbt manifest, with no project."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.runs import Outfile, emit
from meltano_lineage.cli.scope import scoped


@scoped()
def dbt(
    manifest: Annotated[Path, typer.Argument(metavar="MANIFEST", help="dbt's manifest.json.")],
    catalog: Annotated[
        Path | None,
        typer.Option("--catalog", metavar="FILE", help="catalog.json, for the sources' columns."),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", metavar="URI", help="The tables' namespace. Default: the adapter."
        ),
    ] = None,
    outfile: Outfile = None,
) -> None:
    """Write the events of a compiled dbt manifest. No project is needed."""
    from meltano_lineage.core.outfiles import require_unread
    from meltano_lineage.sources.dbt.standalone import streamed_lineage

    require_unread(outfile, (manifest, catalog))
    events, gaps = streamed_lineage(manifest, catalog, namespace)
    for gap in gaps:
        terminal.warn(str(gap))
    emit(events, outfile)
