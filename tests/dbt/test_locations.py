import json

import pytest
import yaml

from meltano_lineage.project import Project
from meltano_lineage.sources.dbt.artifacts import DbtNode
from meltano_lineage.sources.dbt.assertions import job_of_tests
from meltano_lineage.sources.dbt.locations import locate
from meltano_lineage.sources.dbt.nodes import job_name
from meltano_lineage.sources.dbt.projects import find_projects
from tests.support.environment import CHECKOUT, run
from tests.support.loads import Loads
from tests.support.logs import RECORDINGS
from tests.support.tools import tool

SERVER = {"host": "db.example.com", "port": 1234}
OUTPUTS = [
    *({"type": name, **SERVER} for name in ("postgres", "redshift", "trino", "clickhouse")),
    *({"type": "snowflake", "account": a} for a in ("org-acct", "xy1", "xy1.eu-west-1")),
    {"type": "duckdb", "path": "../output/dw.duckdb"},
    {"type": "bigquery"},
    {"type": "databricks", **SERVER},
    {"type": "sqlserver", "server": "db", "port": 1433},
    {"type": "fabric", "server": "db.example.com"},
    {"type": "fabric", "server": "db.example.com", "port": 1433},
    {"type": "athena", "region_name": "eu-west-1"},
    {"type": "spark", "method": "thrift", "host": "db"},
    {"type": "glue", "region": "eu-west-1", "role_arn": "arn:aws:iam::123:role/dbt"},
]
OPENLINEAGE_DBT = """
import json, sys
from openlineage.common.provider.dbt.processor import DbtArtifactProcessor, DbtRunContext

outputs, node = json.loads(sys.argv[1])
processor, namespaces, names = DbtArtifactProcessor("urn:test", "dbt"), [], {}
for output in outputs:
    processor.extract_adapter_type(output)
    namespaces.append(processor.extract_namespace(output))
processor.manifest_version = 12
processor.get_run = lambda **_: None  # It needs a whole run_results.json.
for kind in ("model", "snapshot"):
    for processor.command in ("run", "build"):
        key = f"{kind}.shop.orders.v2"
        results = {"results": [{"unique_id": key, "status": "success", "timing": []}]}
        context = DbtRunContext({"parent_map": {key: []}}, results)
        nodes = {key: node | {"unique_id": key, "resource_type": kind, "columns": {}}}
        [event] = processor.parse_execution(context, nodes).completes
        names[f"{kind} {processor.command}"] = [event.job.name, event.outputs[0].name]
tests = {}
for kind in ("model", "seed", "snapshot", "source"):
    for processor.command in ("test", "build"):
        key, test = f"{kind}.shop.orders", "test.shop.sane"
        nodes = {key: node | {"unique_id": key, "resource_type": kind, "columns": {}}}
        nodes[test] = {"unique_id": test, "name": "sane", "resource_type": "test", "config": {}}
        manifest = {"parent_map": {test: [key]}, "nodes": nodes, "sources": {}}
        manifest["sources"] |= {key: nodes.pop(key)} if kind == "source" else {}
        results = {"results": [{"unique_id": test, "status": "pass", "timing": []}]}
        events = processor.parse_test(DbtRunContext(manifest, results), nodes).completes
        tests[f"{kind} {processor.command}"] = [event.job.name for event in events]
print(json.dumps([namespaces, names, tests]))
"""


def located(dbt, **variables):
    [project] = find_projects(Project(dbt.root, variables), "dev")
    return locate(project, dbt.adapter)


def test_names_are_those_of_openlineage_dbt(dbt):
    fields = {"database": "DW", "schema": "main", "name": "orders", "alias": "Orders_v2"}
    python = tool("openlineage-dbt", "openlineage-integration-common==1.56.0") / "python"
    printed = run(python, "-c", OPENLINEAGE_DBT, json.dumps([OUTPUTS, fields])).stdout
    namespaces, names, tests = json.loads(printed)

    for output, namespace in zip(OUTPUTS, namespaces, strict=True):
        dbt.profile(output)
        assert located(dbt).namespace == namespace
    assert len(names) == 4
    for case, expected in names.items():
        kind, verb = case.split()
        node = DbtNode(unique_id=f"{kind}.shop.orders.v2", resource_type=kind, **fields)
        assert [job_name(node, verb), node.relation] == expected
    assert len(tests) == 8
    for case, expected in tests.items():
        kind, verb = case.split()
        node = DbtNode(unique_id=f"{kind}.shop.orders", resource_type=kind, **fields)
        assert job_of_tests(node, verb) in expected


@pytest.mark.parametrize(
    ("host", "namespace"),
    [
        ("{{ env_var('DBT_HOST') }}", "postgres://from-config:5432"),
        ("{{ env_var('IN_BLOCK') | as_text }}", "postgres://dev.internal:5432"),
        ("{{ env_var('FROM_SHELL') }}", "dbt"),
        ("{{ env_var('ABSENT', 'usual') }}", "postgres://usual:5432"),
        ("{{ env_var('ABSENT') }}", "dbt"),
        ("{{ env_var('DBT_HALF') }}", "dbt"),
        ("{{ env_var('DBT_ENV_SECRET_HOST') }}", "dbt"),
        ("{{ env_var.__globals__ }}", "dbt"),
        ("{{ var('host') }}", "dbt"),
        ("{{ 'db' * 2 }}", "postgres://dbdb:5432"),
        ("{{ 'db' * 2000 }}", "dbt"),
        ("db{{ 2 ** 2000 }}", "dbt"),
        ("{% for _ in range(40) %}{{ 'x' * 1000 * 1000 }}{% endfor %}", "dbt"),
        ("user:CANARY@db", "dbt"),
    ],
)
def test_a_profile_is_rendered_from_the_plugin_and_never_guessed(dbt, host, namespace):
    config = {"host": "from-config", "half": "$ABSENT.internal"}
    block = {"IN_BLOCK": "${STAGE}.internal", "FROM_SHELL": "${SHELL_HOST}.internal"}
    dbt.configure(config=config, env=block)
    dbt.profile({"type": "postgres", "host": host, "password": "{{ 1 / 0 }}"})

    location = located(dbt, SHELL_HOST="shell", DBT_ENV_SECRET_HOST="CANARY")

    assert location.namespace == namespace
    assert bool(location.gap) == (namespace == "dbt")
    assert "CANARY" not in repr(location)


def test_the_hub_utility_is_found_from_its_lock_file():
    project = Project(RECORDINGS / "v4-dbt", {})

    [found] = find_projects(project, "dev")

    assert found.directory == project.root / "transform"
    assert found.target_path == project.root / ".meltano/transformers/dbt/target"
    assert found.variables["DBT_POSTGRES_HOST"] == "127.0.0.1"


def test_an_old_transformer_has_its_target_path_in_dbt_project_yml(dbt):
    dbt.write("meltano.yml", {"plugins": {"transformers": [{"name": "dbt-postgres"}]}})
    dbt.write("transform/dbt_project.yml", "\ufeffprofile: shop\r\ntarget-path: ../built\r\n")
    profile = {"shop": {"outputs": {"prod": {"host": "db", "port": 1}}}}
    dbt.write("transform/profiles/postgres/profiles.yml", profile)

    [found] = find_projects(Project(dbt.root, {}), None)

    assert found.target_path == dbt.root / "built"
    assert locate(found, "postgres", lambda: found.output("prod")).namespace == "postgres://db:1"


@pytest.mark.parametrize(
    ("store", "server", "airflows"),
    [
        (
            "redshift",
            {"host": "shop.c1x2.eu-west-1.redshift.amazonaws.com", "port": 5439},
            "redshift://shop.eu-west-1:5439",
        ),
        ("snowflake", {"account": "ACME-PROD"}, "snowflake://acme-prod"),
    ],
)
def test_the_manuals_override_gives_airflows_namespace(dbt, store, server, airflows):
    def namespaces(**settings):
        loads.configure(**settings)
        events = [*loads.events(), *dbt.with_lineage(**settings).events()]
        outputs = [output for event in events for output in event["outputs"]]
        assert len({output["name"] for output in outputs}) == 3
        return {output["namespace"] for output in outputs}

    page = (CHECKOUT / "docs" / "catalogs.md").read_text()
    dbt.profile({"type": store, **server})
    dbt.node("one", "select 1 as id")
    dbt.run("run")
    loads = Loads.create(dbt.root / "loads")
    loads.run(
        loader=f"target-{store}",
        variant="transferwise",
        settings=server | {"dbname": "dw", "default_target_schema": "raw"},
    )

    [ours] = namespaces()
    assert f"- match: {ours}/*" in page
    assert namespaces(**yaml.safe_load(page.partition("```yaml")[2].partition("```")[0])) == {
        airflows
    }
