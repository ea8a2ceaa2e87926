"""A damaged snapshot gives a plan, or an error that names the file."""

import json
from random import Random

import pytest

from meltano_lineage.errors import SnapshotError
from meltano_lineage.plan import Plan
from meltano_lineage.project import Project
from meltano_lineage.report import render
from tests.support.damage import ROUNDS, damaged
from tests.support.repository import MODELS

pytestmark = pytest.mark.slow


def ask_everything(root):
    with Plan(Project(root)) as plan:
        render(plan.compare("main").planned.graph)
        list(plan.snapshot_findings())


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("is_edited", [False, True], ids=["unchanged", "edited"])
def test_damage_anywhere_is_an_error_or_a_plan(clone, is_edited, seed):
    random, outcomes = Random(f"{is_edited} {seed}"), set()
    if is_edited:  # The models are resolved again, from the snapshot's SQL.
        clone.edit(lambda tap: tap["select"].append("!public-customers.email"), "extractors")
        clone.write({"models/spending.sql": MODELS["spending"] + " limit 1"})
    for file in sorted(clone.root.glob("lineage/**/*.json")) * 8:
        whole = file.read_text()
        file.write_text(json.dumps(damaged(json.loads(whole), random)))
        try:
            ask_everything(clone.root)
            outcomes.add("plan")
        except SnapshotError as error:
            outcomes.add("error" if file.name in str(error) else str(error))
        file.write_text(whole)
    assert outcomes == {"plan", "error"}
