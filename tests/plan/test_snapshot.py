"""The snapshot's files, the comparison with the last runs, and wrong calls."""

import json
import shutil

import pytest
from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Origin
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import SnapshotError
from meltano_lineage.history import History
from meltano_lineage.plan import Plan
from meltano_lineage.project import Project
from meltano_lineage.sources.snapshot import Snapshot, part_name
from tests.support.environment import CHECKOUT
from tests.support.events import assert_valid
from tests.support.recordings import CASES, Recording, parse_events
from tests.support.repository import TABLES, Repository, lineage_of
from tests.support.stored_fields import SNAPSHOT_ROOTS, described

CATALOG = "lineage/catalogs/tap-postgres.json"
MOVED = {"v2-two-blocks-job", "v39-two-blocks-job", "v4-long-streams", "v4-rotating"}
"""Their loaders logged the path at which they were recorded."""


def test_it_holds_no_secret_and_no_path(project):
    texts = [file.read_text() for file in project.root.glob("lineage/**/*.json")]
    assert len(texts) == 3
    assert [text for text in texts if "CANARY" in text or str(project.root) in text] == []


def test_a_new_column_is_one_line_in_a_review(project):
    project.discover(TABLES | {"orders": {"note": "string", **TABLES["orders"]}})
    project.cli("snapshot")
    assert project.git("diff", "--numstat", CATALOG).split()[:2] == ["1", "0"]


def test_a_clone_takes_nothing_away(clone):
    assert "up to date" in clone.cli("snapshot").stderr
    assert not clone.git("status", "--porcelain")


def test_a_plugin_that_is_gone_leaves_it(project):
    project.edit(lambda config: config["plugins"].pop("extractors"))
    project.cli("snapshot")
    assert not (project.root / CATALOG).exists()


def test_check_says_when_it_is_behind_a_catalog(project):
    assert "behind" not in project.cli("check", status=1).stdout
    project.discover(TABLES | {"returns": {"id": "integer"}})
    assert f"{CATALOG} is behind the catalog" in project.cli("check", status=1).stdout


def test_format_1_opens_whole(project, tmp_path):
    clone = project.clone(tmp_path / "clone")
    shutil.rmtree(clone.root / "lineage")
    shutil.copytree(CHECKOUT / "tests/formats/snapshot-1", clone.root / "lineage")
    assert lineage_of(clone.root, "--planned") == lineage_of(project.root, "--planned")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<<<<<<< HEAD\n{"format": 1}', "a merge conflict"),
        ('{"format": 99, "content": 1}', "a newer"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(clone, text, message):
    clone.write({CATALOG: text})
    for command in (("plan", "--base", "main"), ("list", "--planned")):
        error = clone.cli(*command, status=1).stderr
        assert CATALOG in error
        assert message in error


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": "id"},
        {"properties": {"id": 1}},
        {"properties": {"id": {"type": 1}}},
        {"propertis": {}},
    ],
)
@pytest.mark.parametrize("file", [CATALOG, "lineage/environments/dev/pipelines.json"])
def test_a_damaged_schema_is_named(clone, file, schema):
    pipeline = {"extractor": "tap-postgres", "loader": "target-postgres", "streams": {"a": schema}}
    content = {"public-orders": {"schema": schema}} if file == CATALOG else [pipeline]
    clone.write({file: json.dumps({"format": 1, "content": content})})
    with (
        Plan(Project(clone.root)) as plan,
        pytest.raises(SnapshotError, match=f"{file} is damaged"),
    ):
        plan.planned()


def test_a_file_that_is_not_utf_8_stops_the_plan(clone):
    file = clone.root / CATALOG
    file.write_text(file.read_text(), "utf-16")
    assert "not UTF-8" in clone.cli("plan", "--base", "main", status=1).stderr


@pytest.mark.parametrize(
    "edit", [('"model.shop.spending": {', '"model.shop.other": {'), ('"outputs"', '"output"')]
)
def test_a_damaged_node_is_named(clone, edit):
    file = clone.root / "lineage/environments/dev/dbt/dbt.json"
    file.write_text(file.read_text().replace(*edit))
    assert "dbt.json is damaged" in clone.cli("list", "--planned", status=1).stderr


@pytest.mark.parametrize("case", sorted(set(CASES) - MOVED))
def test_unchanged_files_plan_what_was_recorded(case, tmp_path):
    root = Recording.copy(case, tmp_path).root
    with Plan(Project(root, {"LINEAGE_ASSUME_UNCHANGED": "true"})) as plan:
        assert plan.compare().changes == []


def test_drift_against_the_last_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("LINEAGE_ASSUME_UNCHANGED", "true")
    project = Repository(Recording.copy("v4-mapper", tmp_path).root)
    assert project.plan(base=None)[0] == {}
    [file] = project.root.glob(".meltano/run/*/tap.properties.json")
    catalog = json.loads(file.read_text())
    catalog["streams"] = [each for each in catalog["streams"] if each["table_name"] != "refunds"]
    file.write_text(json.dumps(catalog))
    assert project.plan(base=None, status=1)[0]["removed", "public.refunds"] == {"raw.refunds"}


def test_planned_events_are_valid_and_stay_out_of_the_history(project, outside):
    project.plan("-o", "planned.json")
    assert_valid(parse_events((project.root / "planned.json").read_text()), outside)
    assert lineage_of(project.root, "--load", "planned.json") == lineage_of(
        project.root, "--planned"
    )
    assert "dwh" not in project.cli("--format", "events", status=1).stdout


def test_planned_events_give_no_state(project):
    project.plan("-o", "planned.json")
    assert "has not run" in project.cli("status", "--load", "planned.json", status=2).stderr
    assert '"ok"' not in project.cli("list", "--load", "planned.json", "--format", "json").stdout
    project.cli("report", "--load", "planned.json")
    assert '"isPlanned":true' in (project.root / "lineage.html").read_text()


def test_a_project_in_a_subfolder_of_its_repository(project, tmp_path):
    outer = Repository(tmp_path)
    shutil.rmtree(project.root / ".git")
    outer.git("init", "-qb", "main")
    outer.commit()
    project.edit(lambda tap: tap["select"].pop(), "extractors")
    assert ("removed", "raw.orders") in project.plan(status=1)[0]


def test_a_base_without_a_snapshot_has_todays_sources(project):
    project.git("rm", "-rq", "lineage")
    project.commit()
    project.edit(lambda tap: tap["select"].pop(), "extractors")
    changes, notes = project.plan(status=1)
    assert "marts.spending" in changes["removed", "raw.orders"]
    assert "main has no snapshot" in notes


def test_no_run_and_no_base(clone):
    changes, notes = clone.plan(base=None)
    assert {kind for kind, _ in changes} == {"added"}
    assert "no run to compare with" in notes


@pytest.mark.parametrize("base", ["nowhere", "--output=x"])
def test_an_unknown_revision(clone, base):
    assert "knows no revision" in clone.cli("plan", f"--base={base}", status=2).stderr


def test_no_field_of_format_1_has_changed():
    """A new field must be optional, and is added to the file."""
    fields = [line for name, kind in SNAPSHOT_ROOTS.items() for line in described(name, kind)]
    assert fields == (CHECKOUT / "tests/formats/snapshot-1/fields.txt").read_text().splitlines()


def test_a_pipeline_that_was_run_by_hand_since_is_no_change(tmp_path, monkeypatch):
    monkeypatch.setenv("LINEAGE_ASSUME_UNCHANGED", "true")
    project = Repository(Recording.copy("v4-sdk-generations", tmp_path).root)
    project.git("init", "-qb", "main")
    project.snapshot()
    file = project.root / "lineage/environments/dev/pipelines.json"
    known = json.loads(file.read_text())
    file.write_text(json.dumps(known | {"content": known["content"][:1]}))
    (project.root / "lineage/environments/dev/tables.json").unlink()
    project.commit()
    assert project.plan()[0] == {}


def test_a_dashboard_is_touched_and_its_own_drift_is_no_change(clone, monkeypatch):
    orders = DatasetName("postgres://dwh.internal:5432", "dwh.raw.orders")
    columns = [Column("total", "number")]
    shown = Dataset(
        DatasetName("superset://bi", "bi.takings"), columns, {"total": [Origin(orders, "total")]}
    )
    chart = Transform(
        name="takings",
        integration="SUPERSET",
        kind="CHART",
        inputs=[Dataset(orders, columns)],
        outputs=[shown],
    )
    snapshot = Snapshot(Project(clone.root))
    snapshot.put(part := part_name("dev", "superset"), [chart])
    snapshot.write()
    clone.commit()
    with monkeypatch.context() as patch, Plan(Project(clone.root)) as plan:
        patch.setattr(
            History,
            "update_snapshot",
            lambda _, head: head.snapshot.put(
                part, [replace(chart, outputs=[replace(shown, columns=[], origins={})])]
            ),
        )
        assert plan.compare("main").changes == []
    clone.edit(lambda tap: tap["select"].append("!public-orders.total"), "extractors")
    assert "takings.total" in clone.plan(status=1)[0]["removed", "raw.orders.total"]


def test_a_missing_snapshot_is_asked_for_with_its_environment(clone):
    shown = clone.cli("plan", "--base", "main", "-e", "prod").stdout
    assert shown.count("Run `meltano --environment prod invoke lineage snapshot`") == 2
