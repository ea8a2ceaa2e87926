"""Which tables a dbt command leaves unbuilt when it stops before its first node."""

from datetime import datetime, timedelta, timezone

import pytest

from meltano_lineage.core.datasets import Dataset, DatasetName, Tag
from meltano_lineage.core.transforms import Transform
from meltano_lineage.project import Project
from meltano_lineage.recorder.dbt_arguments import selection_of
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.unreached import unreached
from meltano_lineage.store.evidence.dbt import DbtEvidence, DbtRun, DbtSetup, NodeRun
from meltano_lineage.store.evidence.runs import LogPosition

START = datetime(2026, 1, 1, tzinfo=timezone.utc)
# Each node's kind, folder and parents.
NODES = {
    "rates": ("seed", "seeds", []),
    "orders": ("model", "models/staging", []),
    "sales": ("model", "models/marts", ["orders", "rates"]),
    "top": ("model", "models/marts", ["sales"]),
}


def node(name):
    kind, folder, parents = NODES[name]
    return f"{kind}.shop.{name}", Transform(
        name=name,
        integration="DBT",
        kind=kind.upper(),
        inputs=[Dataset(DatasetName("db", parent)) for parent in parents],
        outputs=[Dataset(DatasetName("db", name))],
        tags=[Tag("daily", "true")] * (name == "sales"),
        location=f"transform/{folder}/{name}.sql",
    )


def command(hour, line, built=(), *, recorded=True):
    time, nodes, words = START + timedelta(hours=hour), dict(map(node, built)), line.split()
    run = DbtRun(
        id=f"run-{hour}",
        started=time,
        ended=time,
        result="COMPLETE" if built else "FAIL",
        position=LogPosition("log", 1),
        plugin="dbt",
        verb=words[0],
        nodes=[NodeRun(unique_id, time, time, "COMPLETE") for unique_id in nodes],
        selection=selection_of(words, {}) if recorded else None,
        is_cut_short=not built,
    )
    return DbtEvidence(run, DbtSetup(nodes=nodes))


@pytest.fixture
def unbuilt(tmp_path):
    (tmp_path / "meltano.yml").write_text("{}")
    context = SourceContext(Project.find(tmp_path), None, (), ())
    earlier = [command(0, "build", NODES), command(1, "build --selector nightly", ["top"])]
    with context.runs.database.transaction():
        context.runs.save(earlier)

    def unbuilt(line, **options):
        found = unreached(context, command(2, line, **options)).get("unbuilt", [])
        return " ".join(table["name"] for table in found)

    yield unbuilt
    context.runs.database.close()


@pytest.mark.parametrize(
    ("line", "tables"),
    [
        ("build", "orders rates sales top"),
        ("run --target prod", "orders sales top"),
        ("test", ""),
        ("run --select orders top --threads 2", "orders top"),
        ("run -s sales+", "sales top"),
        ("build --select=+sales", "orders rates sales"),
        ("run -m tag:daily staging", "orders sales"),
        ("run --select path:models/marts --exclude top", "sales"),
        ("build --selector nightly", "top"),
        ("build --selector weekly", ""),
        ("run --select marts,tag:daily", ""),
        ("run --select state:modified", ""),
        ("run --exclude unknown", ""),
    ],
)
def test_a_selection_is_minded(unbuilt, line, tables):
    assert unbuilt(line) == tables


def test_without_a_record_only_what_the_verb_always_built_is_claimed(unbuilt):
    assert unbuilt("build", recorded=False) == "top"


def test_only_plain_selectors_are_recorded():
    words = ["run", "--vars", "{pin: CANARY}", "-s", "orders config.meta.pin:CANARY"]
    selection = selection_of(words, {"PASSWORD": "CANARY"})
    assert selection.select == ["orders"]
    assert "CANARY" not in repr(selection)
