"""dbt's models in a plan: from a manifest on disk, from the snapshot, or not judged."""

import json

from meltano_lineage.sources.dbt.planning.known import OUTDATED
from tests.support.repository import MODELS

NARROWER = MODELS | {"spending": "select customer_id from dwh.raw.orders"}


def test_a_changed_model_without_a_manifest_is_not_judged(clone):
    clone.write({"models/spending.sql": NARROWER["spending"], "macros/new.sql": "{# #}"})
    changes, notes = clone.plan()
    assert changes == {}
    assert notes == f"macros/new.sql: {OUTDATED.reason} models/spending.sql: {OUTDATED.reason}"
    assert "No changes." not in clone.cli("plan", "--base", "main").stdout


def test_a_manifest_on_disk_outranks_the_snapshot(clone):
    clone.compile(NARROWER)
    assert clone.plan(status=1) == ({("removed", "marts.spending.spent"): {"board"}}, "")


def test_a_manifest_from_before_the_change_does_not_judge_it(project):
    project.write({"models/spending.sql": NARROWER["spending"]})
    assert "models/spending.sql" in project.plan()[1]
    project.snapshot()
    assert "models/spending.sql" in project.plan()[1]


def test_a_manifest_that_is_only_parsed_keeps_the_snapshots_sql(clone):
    clone.compile(MODELS, compiled=False)
    assert clone.plan() == ({}, "")
    clone.compile(NARROWER, compiled=False)
    changes, notes = clone.plan()
    assert changes == {}
    assert notes == f"models/spending.sql: {OUTDATED.reason}"


def test_another_targets_manifest_is_not_used(clone):
    clone.compile(MODELS)
    manifest = clone.root / "target/manifest.json"
    manifest.write_text(manifest.read_text().replace('"schema": "marts"', '"schema": "ci"'))
    assert clone.plan()[0] == {}


def test_a_deleted_model_is_judged_without_dbt(clone):
    (clone.root / "models/spending.sql").unlink()
    changes, _ = clone.plan(status=1)
    assert changes["removed", "marts.spending"] == {"board"}


def test_other_line_ends_are_no_change(project, tmp_path):
    project.compile({name: sql.replace(" from", "\nfrom") for name, sql in MODELS.items()})
    project.snapshot()
    clone = project.clone(tmp_path / "clone")
    for file in [*clone.root.glob("models/*.sql"), *clone.root.glob("lineage/**/*.json")]:
        mark = b"\xef\xbb\xbf" * (file.suffix == ".json")
        file.write_bytes(mark + file.read_bytes().replace(b"\n", b"\r\n"))
    assert clone.plan() == ({}, "")
    assert "up to date" in clone.cli("snapshot").stderr


def test_dbts_label_on_a_column_that_is_not_yet_loaded(project, tmp_path):
    meta = {"pii": True, "owner": {"token": "CANARY"}}
    project.compile(MODELS, columns={"ssn": {"name": "ssn", "config": {"meta": meta}}})
    project.snapshot()
    assert "CANARY" not in project.git("show")
    clone = project.clone(tmp_path / "clone")
    clone.edit(lambda config: config["jobs"][0].update(tasks=["tap-postgres target-postgres"]))
    walk = clone.cli("down", "--label", "pii:true", "--planned", "--format", "json").stdout
    names = {(node["name"], node["field"]) for node in json.loads(walk)["nodes"]}
    assert names == {("dwh.raw.customers", "ssn"), ("dwh.marts.everyone", "ssn")}


def test_an_audit_does_not_pass_a_model_that_was_not_judged(clone):
    label = {"column": "total", "dataset": "shop.*", "labels": {"secret": True}}
    policy = {"name": "secrets", "label": "secret", "never_in": ["*.marts.spending"]}
    clone.configure(labels=[label], policies=[policy])
    clone.compile(NARROWER)
    clone.cli("audit", "--planned")
    clone.write({"models/spending.sql": MODELS["spending"] + " order by 1"})
    answer = json.loads(clone.cli("audit", "--planned", "--format", "json", status=1).stdout)
    assert {each["kind"] for each in answer["violations"]} == {"untraced"}
