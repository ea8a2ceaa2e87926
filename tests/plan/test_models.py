"""dbt's models in a plan: from a manifest on disk, from the snapshot, or not judged."""

import json

import pytest

from meltano_lineage.sources.dbt.artifacts import DbtNode, NodeConfig
from meltano_lineage.sources.dbt.planning.known import NEEDS_LITERALS, OUTDATED, without_code
from tests.support.repository import MODELS

NARROWER = MODELS | {"spending": "select customer_id from dwh.raw.orders"}


def test_a_changed_model_without_a_manifest_is_not_judged(clone):
    clone.write({"models/spending.sql": NARROWER["spending"], "macros/new.sql": "{# #}"})
    changes, notes = clone.plan()
    assert changes == {}
    assert notes == f"models/spending.sql: {OUTDATED.reason} macros/new.sql: {OUTDATED.reason}"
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


def test_a_model_in_another_folder_is_not_removed(clone):
    clone.write({"models/money/README": ""})
    clone.git("mv", "models/spending.sql", "models/money")
    assert clone.plan() == ({}, f"models/money/spending.sql: {OUTDATED.reason}")


@pytest.mark.parametrize(
    "merged",
    [NARROWER, {"spending": MODELS["spending"]}, MODELS | {"ids": "select id from dwh.raw.orders"}],
    ids=["changed", "deleted", "added"],
)
def test_what_was_merged_after_the_snapshot_is_no_change(clone, merged):
    (clone.root / "models/everyone.sql").unlink()
    clone.compile(merged)
    clone.commit()
    assert clone.plan() == ({}, "")
    (clone.root / "target/manifest.json").unlink()
    assert clone.plan()[0] == {}


def test_a_base_whose_model_is_not_known_is_not_passed(clone):
    clone.write({"models/spending.sql": "select total from dwh.raw.orders"})
    clone.commit()
    clone.compile(MODELS)
    assert "models/spending.sql: What it was at main is not known" in clone.plan()[1]


def test_an_environment_without_a_snapshot_is_not_passed(clone):
    clone.compile(NARROWER)
    notes = clone.plan("-e", "prod")[1]
    assert "main has no snapshot of prod" in notes
    assert "models/spending.sql: What it was at main is not known" in notes


@pytest.mark.parametrize(
    "change", [{"env": {"MASK": "no"}}, {"commands": {"build": "build --vars 'mask: no'"}}, None]
)
def test_dbts_settings_and_profile_are_not_passed(clone, change):
    clone.edit(lambda dbt: dbt.update(commands={"build": "build"}), "utilities")
    clone.write({"macros/mask.sql": "{{ env_var('MASK') }}"})
    clone.commit()
    clone.edit(lambda config: config.update(env={"UNREAD": "1"}))
    assert "settings of dbt" not in clone.plan()[1]
    if change:
        clone.edit(lambda dbt: dbt.update(change), "utilities")
    else:
        profiles = (clone.root / "profiles.yml").read_text()
        clone.write({"profiles.yml": profiles.replace('"type"', '"schema": "other", "type"')})
    assert "The profile or settings of dbt changed" in clone.plan()[1]


def test_a_renamed_dbt_plugin_keeps_its_models(clone):
    clone.edit(lambda dbt: dbt.update(name="models"), "utilities")
    clone.edit(lambda c: c["jobs"][0]["tasks"].__setitem__(1, "models:build"))
    assert clone.plan() == ({}, "")


def with_another_column(project, folder, sql):
    project.compile(MODELS | {"spending": sql})
    project.snapshot()
    clone = project.clone(folder)
    maps = {"public-orders": {"note": "str(id)"}}
    clone.edit(lambda tap: tap["config"].update(stream_maps=maps), "extractors")
    changes, notes = clone.plan()
    return {change for change in changes if "orders" not in change[1]}, notes


def test_a_blanked_number_does_not_retype_a_column(project, tmp_path):
    sql = "select *, 1234567 as most from dwh.raw.orders"
    added = {("added", "marts.spending.note")}
    assert with_another_column(project, tmp_path / "clone", sql) == (added, "")


def test_sql_that_needs_its_literals_is_not_judged(project, tmp_path):
    sql = "select id, total + interval '1 day' due from dwh.raw.orders"
    changes, notes = with_another_column(project, tmp_path / "clone", sql)
    assert not changes
    assert NEEDS_LITERALS.reason in notes


def test_a_dbt_snapshots_key_keeps_no_literal():
    config = NodeConfig(unique_key=["id", "id || 'CANARY'"], updated_at="coalesce(at, 'CANARY')")
    node = DbtNode(unique_id="a", resource_type="snapshot", name="a", config=config)
    assert without_code(node).config == NodeConfig(unique_key=["id"])


def test_a_local_packages_model_is_not_passed(project, tmp_path):
    files = {"packages.yml": "packages: [{local: shared}]", "shared/models/a.sql": "select 1"}
    project.write(files)
    project.compile(MODELS)
    project.snapshot()
    clone = project.clone(tmp_path / "clone")
    assert clone.plan() == ({}, "")
    clone.write({"shared/models/a.sql": "select 2"})
    assert clone.plan() == ({}, f"shared/models/a.sql: {OUTDATED.reason}")


def test_a_deleted_model_that_another_inlines_is_not_passed(project, tmp_path):
    file = project.root / "target/manifest.json"
    manifest = json.loads(file.read_text())
    manifest["nodes"]["model.shop.everyone"]["config"]["materialized"] = "ephemeral"
    manifest["nodes"]["model.shop.spending"]["depends_on"]["nodes"].append("model.shop.everyone")
    file.write_text(json.dumps(manifest))
    project.snapshot()
    clone = project.clone(tmp_path / "clone")
    (clone.root / "models/everyone.sql").unlink()
    assert "spending reads everyone, which is gone" in clone.plan(status=None)[1]


def test_assume_unchanged_does_not_vouch_for_a_new_model(project):
    project.configure(assume_unchanged=True)
    project.write({"models/new.sql": "select ssn from dwh.raw.customers"})
    assert "models/new.sql" in project.plan()[1]
