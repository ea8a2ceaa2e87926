"""dbt, connectors, SQL folders and Superset agree on where a database's tables are."""

import subprocess
import sys

import pytest

from meltano_lineage.core import databases
from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.project import Project
from meltano_lineage.settings.utility import SqlFolder
from meltano_lineage.sources.dbt.locations import locate
from meltano_lineage.sources.dbt.projects import find_projects
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from meltano_lineage.sources.sql_files.folders import read_folders
from meltano_lineage.sources.superset.locations import Locator
from meltano_lineage.sql import Analyser, Session
from meltano_lineage.sql.dialects import rules_for
from tests.support.connectors import with_rule
from tests.support.superset_answers import SERVER, Answers

# Every key that an adapter or a loader takes its location from, but the port.
PLACE = {
    **dict.fromkeys(("host", "software_host"), "db"),
    **dict.fromkeys(("region", "region_name"), "eu-west-1"),
    **dict.fromkeys(("database", "dbname", "project", "dataset", "default_target_schema"), "dw"),
    "account": "org-acct",
    "account_id": "123",
    "method": "session",
    "path": "dw.duckdb",
}
# By dbt adapter: a SQL folder's dialect, Superset's URL, and a loader.
ADAPTERS = {
    "athena": ("athena", "awsathena+rest://athena.eu-west-1.amazonaws.com:443/s", None),
    "bigquery": ("bigquery", "bigquery://dw", "target-bigquery--z3z1ma"),
    "clickhouse": ("clickhouse", "clickhousedb://db/dw", "target-clickhouse--shaped-ai"),
    "databricks": ("databricks", "databricks://db:443", None),
    "dremio": ("dremio", None, None),
    "duckdb": ("duckdb", "duckdb:///dw.duckdb", "target-duckdb--jwills"),
    "fabric": ("fabric", None, None),
    "glue": ("spark", None, None),
    "mysql": ("mariadb", "mariadb://db/dw", "target-mysql--thkwag"),
    "postgres": ("postgresql", "postgresql://db/dw", "target-postgres--meltanolabs"),
    "presto": ("presto", "presto://db/dw", None),
    "redshift": ("redshift", "redshift+psycopg2://db/dw", "target-redshift--ticketswap"),
    "snowflake": ("snowflake", "snowflake://org-acct/dw", "target-snowflake--meltanolabs"),
    "spark": ("spark2", None, None),
    "sqlserver": ("tsql", "mssql+pyodbc://db/dw", "target-mssql--storebrand"),
    "trino": ("trino", "trino://db/dw", None),
    "watsonx_presto": ("presto", None, None),
}


def table(namespace, name="dw.s.t"):
    return Dataset(DatasetName(namespace, name), [Column("id", "integer")])


def read_by_folder(root, dialect, *tables):
    (root / "sql").mkdir()
    (root / "sql/v.sql").write_text("create view s.v as select * from s.t")
    folder = SqlFolder(path="sql", dialect=dialect)
    [transform] = read_folders([folder], root.joinpath, Analyser(Warehouse(tables)))
    return transform.inputs


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_each_part_finds_the_tables_that_dbt_builds(dbt, adapter):
    dialect, url, loader = ADAPTERS[adapter]
    dbt.profile({"type": adapter, **PLACE})
    [project] = find_projects(Project(dbt.root, {}), "dev")
    namespace = locate(project, adapter).namespace
    built = table(namespace, "s.t" if rules_for(dialect).name_parts == 2 else "dw.s.t")

    assert databases.of_namespace(namespace) == databases.named(adapter)
    assert read_by_folder(dbt.root, dialect, built, table("elsewhere://db")) == [built]
    if url:
        answers = Answers(url)
        place = Locator(answers, SERVER, Warehouse()).place_of(answers.dataset)
        assert place.session.namespace == namespace
    if loader:
        [loaded] = stream_target(with_rule(dbt.root, loader, PLACE), "t", None).tables
        assert loaded.dataset.namespace == namespace


@pytest.mark.parametrize("with_sql_server", [True, False])
def test_tsql_means_fabric_only_without_a_sql_server(tmp_path, with_sql_server):
    tables = [table("fabric-warehouse://db"), *[table("mssql://db:1433")] * with_sql_server]
    assert read_by_folder(tmp_path, "tsql", *tables) == tables[-1:]


@pytest.mark.parametrize(("dialect", "name"), [("tsql", "dw.dbo.t"), ("snowflake", "DW.PUBLIC.T")])
def test_a_schema_left_out_between_dots_is_the_default_one(dialect, name):
    [statement] = Analyser(Warehouse()).analyse("select a from dw..t", Session(dialect, "db"))
    assert [read.name.name for read in statement.inputs] == [name]


def test_every_dialect_is_one_of_sqlglots():
    dialects = {kind.dialect for kind in databases.DATABASES} - {""}
    assert {rules_for(dialect).name for dialect in dialects} == dialects


def test_naming_a_database_imports_neither_sqlglot_nor_jinja():
    code = "import sys, meltano_lineage.sources.dbt.capture; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {databases.__name__, "sqlglot", "jinja2"} & set(modules) == {databases.__name__}
