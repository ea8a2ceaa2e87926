"""Real Meltano stops loading what `unused` names, and `lineage:diff` judges its own command."""

import json

import pytest

from tests.real.test_mappers import mapper
from tests.support.meltano import MeltanoProject, lineage_utility, postgres_connectors
from tests.support.recordings import cli

pytestmark = [pytest.mark.meltano, pytest.mark.postgres]

SHOP = """
CREATE TABLE customers (
    id int PRIMARY KEY, changed int, code text, country text, email text, town text,
    "Nick Name" text, "n[1]" text, n1 text, "$fee" text, "a.b" text
);
INSERT INTO customers VALUES (1, 1, 'x', 'x', 'x', 'x', 'x', 'x', 'x', 'x', 'x');
CREATE TABLE "old.orders" (id int PRIMARY KEY);
INSERT INTO "old.orders" VALUES (1);
"""
MASK = {
    "email_hash": "md5(email)",
    "__filter__": "country != 'DE'",
    "__key_properties__": ["id", "code"],
}
LOAD = ("run", "--full-refresh", "tap-postgres", "mask", "tidy", "target-postgres")


def test_the_select_lines_stop_the_loading_of_just_what_is_unused(tmp_path, postgres):
    shop, warehouse = map(postgres.create_database, ("shop", "warehouse"))
    shop.execute(SHOP)
    tap, loader = postgres_connectors(shop, warehouse)
    incremental = {"replication-method": "INCREMENTAL", "replication-key": "changed"}
    tap["metadata"] = {"public-customers": incremental}
    namespace = f"postgres://{warehouse.host}:{warehouse.port}"
    folder = {"path": "sql", "dialect": "postgres", "namespace": namespace}
    renames = {"columns": {"*": {"Nick Name": "alias"}}, "streams": {"public-customers": "people"}}
    mappers = [
        mapper("mapper-lineage", mask={"stream_maps": {"public-customers": MASK}}),
        mapper("mapper-rename", tidy=renames),
    ]
    plugins = {"extractors": [tap], "loaders": [loader], "mappers": mappers}
    plugins["utilities"] = [lineage_utility(config={"sql": [folder]})]
    project = MeltanoProject.create(tmp_path / "shop", plugins=plugins)
    (project.root / "sql").mkdir()
    view = f"create view towns as select town, n1 from {warehouse.database}.raw.people"
    (project.root / "sql" / "towns.sql").write_text(view)

    def unused(*options):
        done = cli("unused", "--format", "json", *options, cwd=project.root)
        nodes = json.loads(done.stdout)["nodes"]
        return {n["field"]: n for n in nodes if not (n["field"] or "").startswith("_sdc_")}

    project.meltano(*LOAD)
    found = unused()
    assert found.keys() == {None, "alias", "n[1]", "$fee", "a.b", "email_hash"}
    assert found["email_hash"]["reason"] == "a mapping makes it"
    assert unused("--planned") == found

    tap["select"] = ["*.*", *(line["pattern"] for n in found.values() for line in n["select"])]
    project.write(project.read() | {"plugins": plugins})
    warehouse.execute("DROP SCHEMA raw CASCADE")
    step = project.meltano(*LOAD, "lineage:diff", check=False)
    [loaded] = warehouse.columns().values()
    kept = {"id", "changed", "code", "country", "email", "email_hash", "town", "n1"}
    assert {name for name in loaded if not name.startswith("_sdc_")} == kept
    assert unused().keys() == {"email_hash"}

    assert step.returncode == 1
    assert "raw.people.alias: removed" in step.stdout + step.stderr
    cli("diff", cwd=project.root, status=1)
    project.meltano("run", "lineage:diff")
