"""The two executables.

Importing the Singer SDK takes longer than mapping 200,000 records, so the call that Meltano makes,
`--config FILE`, goes straight to the pipe. Every other call goes to the SDK's command line.
"""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from meltano_lineage.errors import LineageError
from meltano_lineage_mappers.config import ENV, read_config, refuse_stray_keys
from meltano_lineage_mappers.pipe import Pipe
from meltano_lineage_mappers.plans import Planner


def lineage() -> None:
    from meltano_lineage_mappers.lineage import StreamMapPlanner

    _main("mapper-lineage", StreamMapPlanner)


def rename() -> None:
    from meltano_lineage_mappers.rename import RenamePlanner

    _main("mapper-rename", RenamePlanner)


def _main(name: str, planner: Callable[[Mapping[str, Any]], Planner]) -> None:
    options, files = sys.argv[1::2], sys.argv[2::2]
    try:
        refuse_stray_keys(os.environ)
        if options == ["--config"] * len(files) and ENV not in files:
            gc.freeze()  # No collection, not even the one at exit, looks at the imports again.
            Pipe(planner(read_config(files))).run(sys.stdin.buffer, sys.stdout.buffer)
        else:
            from meltano_lineage_mappers.sdk import MAPPERS

            MAPPERS[name].cli()
    except LineageError as error:
        sys.exit(f"ERROR: {name}: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(f"ERROR: {name}: The next plugin stopped reading. See its log.")
    except KeyboardInterrupt:
        sys.exit(130)
