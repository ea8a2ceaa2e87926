"""What dbt last built, by its own results, whoever started it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.lines import utc
from meltano_lineage.project import Project
from meltano_lineage.recorder.dbt_records import BUILDING_VERBS, RESULTS
from meltano_lineage.sources.dbt.artifacts import RunResults, read_artifact
from meltano_lineage.sources.dbt.projects import find_projects


def last_builds(project: Project, environment: str | None) -> Iterator[tuple[str, datetime]]:
    """Each run_results.json that reports a build, and when dbt wrote it."""
    folders = set()
    for dbt in find_projects(project, environment):
        with suppress(SetupError):
            # By hand, dbt has none of the plugin's settings.
            folders |= {dbt.target_path, replace(dbt, variables={}).target_path}
    for file in sorted(folder / RESULTS for folder in folders):
        with suppress(SetupError, OSError):
            results = read_artifact(file, RunResults)
            if results and results.results and results.args.which in BUILDING_VERBS:
                yield os.path.relpath(file, project.root), utc(results.metadata.generated_at)


def unseen_gap(file: str, written: datetime) -> Gap:
    return Gap(
        f"{file} has a dbt build of {written:%Y-%m-%d %H:%M} UTC that is not in the log, so "
        "lineage may be out of date for its models.",
        "Build them again with Meltano. Builds by hand, or from before `initialize`, leave no log.",
    )
