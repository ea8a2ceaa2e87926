"""What `plan --base` finds in a fresh clone when meltano.yml changes."""

import json

import pytest

from tests.support.environment import CHECKOUT
from tests.support.repository import DOTENV, TABLES, lineage_of

SPENT = {"marts.spending.spent", "board"}


def tasks(*words):
    return lambda config: config["jobs"][0].update(tasks=list(words))


def masking(**columns):
    def change(mapper):
        mapper["mappings"][0]["config"]["stream_maps"]["public-customers"].update(columns)

    return change


def test_a_clone_plans_what_the_project_plans(project, clone):
    assert clone.plan() == ({}, "")
    assert lineage_of(clone.root, "--planned") == lineage_of(project.root, "--planned")
    assert not clone.git("status", "--porcelain")


def test_a_deselected_column_breaks_what_reads_it(clone):
    clone.edit(lambda tap: tap["select"].append("!public-orders.total"), "extractors")
    changes, notes = clone.plan(status=1)
    assert changes["removed", "raw.orders.total"] == SPENT
    assert {kind for kind, _ in changes} == {"removed"}
    assert not notes


def test_a_key_cannot_be_deselected(clone):
    clone.edit(lambda tap: tap["select"].append("!public-orders.id"), "extractors")
    assert clone.plan() == ({}, "")


def test_a_stream_that_was_not_selected_has_its_columns(clone):
    clone.edit(lambda tap: tap["select"].append("public-refunds.*"), "extractors")
    assert set(clone.plan()[0]) == {("added", "public.refunds"), ("added", "raw.refunds")}
    assert "id" in clone.cli("list", "raw.refunds", "--planned").stdout


def test_a_dropped_mapping_exposes_columns_through_a_star(clone):
    clone.edit(tasks("tap-postgres target-postgres"))
    changes, _ = clone.plan(status=1)
    assert changes["unmasked", "raw.customers.email"] == {"marts.everyone.email"}
    assert ("added", "marts.everyone.ssn") in changes


def test_a_new_path_that_breaks_a_policy_is_breaking(project, tmp_path):
    label = {"column": "ssn", "dataset": "shop.*", "labels": {"pii": True}}
    policy = {"name": "no-pii", "label": "pii:true", "never_in": ["*.marts.*"]}
    project.configure(labels=[label], policies=[policy])
    project.commit()
    clone = project.clone(tmp_path / "clone")
    clone.cli("audit", "--planned")
    clone.edit(masking(ssn="ssn"), "mappers")
    assert "no-pii" in clone.cli("plan", "--base", "main", status=1).stdout
    assert "marts.everyone.ssn" in clone.cli("audit", "--planned", status=1).stdout
    clone.configure(labels=[label])
    assert "The policy no-pii is gone" in clone.plan()[1]


def test_a_second_job_without_the_mapping_counts_too(clone):
    job = {"name": "backfill", "tasks": ["tap-postgres target-postgres"]}
    clone.edit(lambda config: config["jobs"].append(job))
    assert ("unmasked", "raw.customers.email") in clone.plan(status=1)[0]


def test_a_rename_in_a_mapping(clone):
    clone.edit(masking(city="town", town=None), "mappers")
    changes, _ = clone.plan(status=1)
    assert "marts.everyone.town" in changes["renamed", "raw.customers.town"]


def test_an_inline_map_with_a_salt_that_is_not_set(clone):
    maps = {"public-orders": {"total": "md5(str(total) + '$PEPPER')"}}
    clone.edit(lambda tap: tap["config"].update(stream_maps=maps), "extractors")
    changes, notes = clone.plan()
    assert ("masked", "raw.orders.total") in changes
    assert "PEPPER" not in notes


def test_a_variable_that_names_a_column_is_not_guessed(clone):
    clone.edit(masking(town="$WHICH"), "mappers")
    _, notes = clone.plan(status=1)
    assert "depends on $WHICH" in notes


def test_the_schema_extra_retypes(clone):
    schema = {"public-orders": {"total": {"type": ["string"]}}}
    clone.edit(lambda tap: tap.update(schema=schema), "extractors")
    assert "marts.spending.spent" in clone.plan(status=1)[0]["retyped", "raw.orders.total"]


def test_another_schema_moves_tables_away_from_dbts_sources(clone):
    clone.edit(lambda loader: loader["config"].update(default_target_schema="landing"), "loaders")
    changes, _ = clone.plan(status=1)
    assert changes["moved", "raw.orders"] == {"marts.spending", "board"}


@pytest.mark.parametrize(
    "change",
    [tasks("dbt:build"), lambda config: config["plugins"].pop("loaders")],
    ids=["task", "plugin"],
)
def test_a_pipeline_that_is_gone_no_longer_loads_dbts_sources(clone, change):
    clone.edit(change)
    changes, _ = clone.plan(status=1)
    assert changes["removed", "raw.orders"] == {"marts.spending", "board"}
    assert ("removed", "raw.customers") in changes


def test_a_mask_that_would_be_refused_is_breaking(clone):
    clone.edit(masking(snn=None, ssn="ssn"), "mappers")
    clone.edit(
        lambda m: m["mappings"][0]["config"]["stream_maps"]["public-customers"].pop("ssn"),
        "mappers",
    )
    clone.edit(masking(SSN=None), "mappers")
    changes, notes = clone.plan(status=1)
    assert ("refused", "raw.customers") in changes
    assert "would stop the run" in notes


def test_a_job_that_names_a_missing_mapping_is_not_passed(clone):
    clone.edit(lambda mapper: mapper["mappings"][0].update(name="hide"), "mappers")
    changes, notes = clone.plan(status=1)
    assert ("untraced", "raw.customers") in changes
    assert "the project has no mask" in notes


def test_a_schedules_env_and_an_include(clone):
    schedule = {"name": "eu", "job": "load", "env": {"TARGET_POSTGRES_DATABASE": "eu"}}
    clone.write({"config/schedules.yml": json.dumps({"schedules": [schedule]})})
    clone.edit(lambda config: config.update(include_paths=["./config/**/*.yml"]))
    assert "eu.raw.orders" in clone.cli("plan", "--base", "main", status=1).stdout
    clone.commit()
    assert clone.plan()[0] == {}


def test_a_setting_that_is_written_anew_does_not_take_the_snapshots_value(clone):
    clone.edit(lambda tap: tap["config"].update(host="replica.$SHOP_HOST"), "extractors")
    assert "depends on $SHOP_HOST" in clone.cli("plan", "--base", "main", status=None).stdout


def test_without_a_snapshot_of_variables_they_are_the_same_unknown(clone):
    (clone.root / "lineage/environments/dev/pipelines.json").unlink()
    clone.commit()
    changes, notes = clone.plan()
    assert changes == {}
    assert "$SHOP_HOST" in notes


def test_another_config_needs_a_discovery(clone):
    clone.edit(lambda tap: tap["config"].update(filter_schemas=["hr"]), "extractors")
    assert clone.plan() == ({}, "The config of tap-postgres has changed, and its catalog has not.")


def test_one_environment_or_all(project, tmp_path):
    override = {"extractors": [{"name": "tap-postgres", "select": ["public-orders.*"]}]}
    project.snapshot("--all-environments")
    clone = project.clone(tmp_path / "clone")
    clone.edit(lambda config: config["environments"][1].update(config={"plugins": override}))
    assert clone.plan()[0] == {}
    for options in (("-e", "prod"), ("--all-environments",)):
        assert ("removed", "raw.customers") in clone.plan(*options, status=1)[0]


def test_drift_is_a_change_only_once_it_is_in_the_snapshot(project):
    project.discover(TABLES | {"orders": {"id": "integer", "customer_id": "integer"}})
    assert project.plan()[0] == {}
    project.cli("snapshot")
    assert project.plan(status=1)[0]["removed", "raw.orders.total"] == SPENT


def test_sql_folders_are_read_at_each_revision(project):
    project.configure(sql=[{"path": "sql", "dialect": "postgres", "database": "dwh"}])
    project.write({"sql/a.sql": "create table reports.a as select id, total from raw.orders"})
    project.commit()
    project.write({"sql/a.sql": "create table reports.a as select id from raw.orders"})
    assert set(project.plan(status=1)[0]) == {("removed", "reports.a.total")}


def test_the_readme_shows_a_real_plan(clone):
    label = {"column": "ssn", "dataset": "shop.*", "labels": {"pii": True}}
    policy = {"name": "no-pii-in-marts", "label": "pii:true", "never_in": ["*.marts.*"]}
    clone.configure(labels=[label], policies=[policy])
    clone.edit(tasks("tap-postgres target-postgres"))
    clone.edit(lambda tap: tap["select"].append("!public-orders.total"), "extractors")
    printed = clone.cli("plan", "--base", "main", status=1).stdout
    assert (
        f"$ meltano-lineage plan --base main\n{printed}```" in (CHECKOUT / "README.md").read_text()
    )


def test_a_renamed_extractor_is_no_change(clone):
    clone.edit(lambda tap: tap.update(name="shop", executable="tap-postgres"), "extractors")
    clone.edit(tasks("shop mask target-postgres", "dbt:build"))
    assert clone.plan() == ({}, "shop has no catalog, so that of tap-postgres stands in.")


def test_a_loader_that_inherits_has_its_parents_variables(clone):
    heir = {"name": "warehouse", "inherit_from": "target-postgres"}
    clone.edit(lambda config: config["plugins"]["loaders"].append(heir))
    clone.edit(tasks("tap-postgres mask warehouse", "dbt:build"))
    assert clone.plan() == ({}, "")


@pytest.mark.parametrize("config", [{}, {"database": "hr"}, {"host": "$HR_HOST"}])
def test_an_extractor_that_inherits_has_the_catalog_only_of_the_same_source(clone, config):
    heir = {"name": "tap-b", "inherit_from": "tap-postgres", "select": ["public-refunds.*"]}
    clone.edit(lambda c: c["plugins"]["extractors"].append(heir | {"config": config}))
    clone.edit(tasks("tap-postgres mask target-postgres", "tap-b target-postgres"))
    changes, notes = clone.plan()
    assert (("added", "raw.refunds") in changes) == (not config)
    assert ("The streams of tap-b are not known" in notes) == bool(config)


def test_what_only_a_run_told_is_not_passed_under_another_config(clone):
    (clone.root / "lineage/catalogs/tap-postgres.json").unlink()
    file = clone.root / "lineage/environments/dev/pipelines.json"
    known = json.loads(file.read_text())
    known["content"][0]["streams"] = {"public-orders": {"properties": {"id": {}}}}
    file.write_text(json.dumps(known))
    clone.commit()
    assert "only a run tells" not in clone.plan()[1]
    clone.edit(lambda tap: tap["select"].pop(), "extractors")
    assert "tap-postgres has changed, and only a run tells" in clone.plan()[1]


def test_a_select_that_a_variable_replaces_where_it_runs(project, tmp_path):
    project.write({".env": DOTENV + """TAP_POSTGRES__SELECT='["*.*"]'"""})
    project.snapshot()
    assert project.plan() == ({}, "")
    clone = project.clone(tmp_path / "clone")
    assert "a variable replaces the `select` of tap-postgres" in clone.plan()[1]
    assert "up to date" in clone.cli("snapshot").stderr
