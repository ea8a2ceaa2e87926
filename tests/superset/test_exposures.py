"""Dashboards of a real Superset become exposures that real dbt accepts."""

import re

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.graph import Graph
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.sources.superset.reading import Dashboard
from meltano_lineage.superset_sync.exposures import without_jinja, write_exposures
from meltano_lineage.superset_sync.models import Models
from tests.support.dbt_project import DbtProject
from tests.support.meltano import read_yaml

pytestmark = [pytest.mark.superset, pytest.mark.postgres]

FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, model-paths: [sql]}",
    "sql/schema.yml": """
sources: [{name: crm, schema: marts, tables: [{name: leads, identifier: ex_leads}]}]
models: [{name: ex_names, latest_version: 2, versions: [{v: 1}, {v: 2}]}]
groups: [{name: finance, owner: {name: Finance}}]
exposures: [{name: ex_all, type: ml, owner: {name: Data}}]
""",
    "sql/spend.sql": "{{ config(alias='ex_spend') }} select 1 as id",
    "sql/ex_names_v1.sql": "select 1 as id",
    "sql/ex_names_v2.sql": "select 1 as id",
    "sql/ex_pay.sql": "{{ config(access='private', group='finance') }} select 1 as id",
    "seeds/ex_people.csv": "id\n1\n",
    "snapshots/history.sql": "{% snapshot ex_history %} {{ config(unique_key='id', "
    "strategy='check', check_cols='all') }} select 1 as id {% endsnapshot %}",
    "dbt_packages/ads/dbt_project.yml": "{name: ads}",
    "dbt_packages/ads/models/ex_clicks.sql": "select 1 as id",
}
NODES = {
    "ex_spend": "model.shop.spend",
    "ex_names_v1": "model.shop.ex_names.v1",
    "ex_people": "seed.shop.ex_people",
    "ex_history": "snapshot.shop.ex_history",
    "ex_clicks": "model.ads.ex_clicks",
    "ex_leads": "source.shop.crm.leads",
}
TEMPLATE = "ex {{ 1 + 1 }} {% if %} {# {{{ 'é\" \\ #"


@pytest.fixture(scope="module")
def warehouse(postgres):
    return postgres.create_database()


@pytest.fixture(scope="module")
def project(tmp_path_factory, warehouse, superset):
    root = tmp_path_factory.mktemp("exposures")
    project = DbtProject(root, warehouse, FILES, url=superset.url, dashboards=["ex *"])
    project.parse()
    return project


def test_dbt_finds_what_each_dashboard_depends_on(project, warehouse, superset):
    warehouse.execute("CREATE SCHEMA marts")
    database = superset.create_database(warehouse)
    everything = superset.create_dashboard("ex all", slug="ex-all")
    for table in NODES:
        warehouse.execute(f"CREATE TABLE marts.{table} (id int)")
        dataset = superset.create_dataset(database, table, "marts")
        superset.create_chart(dataset, table, [everything], groupby=["id"])
    twins = [superset.create_dashboard("ex twin") for _ in range(2)]
    superset.put(f"/dashboard/{twins[1]}", owners=[])
    superset.create_dashboard(TEMPLATE)
    superset.create_dashboard("ex unpublished", published=False)
    warehouse.execute("CREATE TABLE marts.ex_names_v2 (id int)")
    virtual = superset.create_dataset(database, "ex_sql", "marts", sql="SELECT id FROM ex_names_v2")
    superset.create_chart(virtual, "ex_sql", twins, groupby=["id"])
    file = project.root / "sql/exposures/superset_dashboards.yml"

    command = ("invoke", "lineage", "superset", "exposures")
    assert "4 added" in project.meltano.meltano(*command, env={"LINEAGE_TRACEBACK": "1"}).stdout

    exposures = {each["name"]: each for each in project.parse()["exposures"].values()}
    assert set(exposures[f"ex_all_{everything}"]["depends_on"]["nodes"]) == set(NODES.values())
    for name, owner in (("ex_twin", "Ad Min"), (f"ex_twin_{twins[1]}", "Unknown")):
        assert exposures[name]["depends_on"]["nodes"] == ["model.shop.ex_names.v2"]
        assert exposures[name]["owner"]["name"] == owner
    assert exposures["ex_1_1_if_e"]["label"] == TEMPLATE
    first = file.read_bytes()
    assert "0 added, 0 updated, 0 removed" in project.superset("exposures").stdout
    assert file.read_bytes() == first

    superset.put(f"/dashboard/{everything}", dashboard_title="ex renamed", slug="ex-renamed")
    project.superset("exposures", "-o", file)
    assert file.read_text().count("ex renamed") == 1
    assert read_yaml(file)["exposures"][0]["name"] == f"ex_all_{everything}"
    assert len(read_yaml(file)["exposures"]) == 4


@pytest.fixture
def board(warehouse):
    def board(number, *tables, title="Sales"):
        namespace = f"postgres://{warehouse.host}:{warehouse.port}"
        names = [DatasetName(namespace, f"{warehouse.database}.marts.{each}") for each in tables]
        url = f"http://localhost/superset/dashboard/{number}/"
        return Dashboard(number, f"uuid-{number}", title, url, ["A B"], [], names, [])

    return board


@pytest.fixture
def file(tmp_path):
    return tmp_path / "exposures.yml"


@pytest.fixture
def write(project, file):
    with History(Project.find(project.root)) as history:
        models = Models(history)
    return lambda *dashboards: write_exposures(
        list(dashboards), models, Graph.from_events([]), file
    )


def edit(file, *pairs):
    text = file.read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new, 1)
    file.write_text(text)


def test_a_private_model_is_left_out_since_dbt_would_refuse_the_project(write, board, file):
    [warning] = write(board(1, "ex_spend", "ex_pay")).warnings

    assert "private model `ex_pay`" in warning.reason
    assert read_yaml(file)["exposures"][0]["depends_on"] == ["ref('spend')"]


def test_a_table_of_a_sql_folder_is_followed_back_to_dbt(warehouse, superset, tmp_path):
    script = (
        "create table public.ex_step as select id from marts.ex_spend;"
        "create table public.ex_report as select id from public.ex_step;"
    )
    files = FILES | {"scripts/report.sql": script}
    project = DbtProject(tmp_path, warehouse, files, url=superset.url, dashboards=["scripted"])
    project.parse()
    config, namespace = project.meltano.read(), f"postgres://{warehouse.host}:{warehouse.port}"
    folder = {"path": "scripts", "dialect": "postgres", "namespace": namespace}
    config["plugins"]["utilities"][1]["config"]["sql"] = [folder | {"database": warehouse.database}]
    project.meltano.write(config)
    warehouse.execute("CREATE TABLE ex_report (id int)")
    dataset = superset.create_dataset(superset.create_database(warehouse, "Scripted"), "ex_report")
    superset.create_chart(dataset, "ex", [superset.create_dashboard("scripted")], groupby=["id"])

    project.superset("exposures", "-o", file := tmp_path / "exposures.yml")

    assert read_yaml(file)["exposures"][0]["depends_on"] == ["ref('spend')"]


def test_edits_and_comments_survive_a_change_of_the_dashboard(write, board, file):
    file.write_text("# Ours\nexposures:\n  - {name: sales, type: ml, owner: {name: Us}}  # mine\n")
    write(board(1, "ex_spend", "ex_people", "ex_history"))
    edit(
        file,
        ('label: "Sales"', "label: Our own  # keep\n    description: Typed."),
        ('name: "A B"', 'name: "A B"\n      email: a@example.com'),
        ("- ref('ex_people')", "- ref('ex_people')  # why\n      - ref('ex_names')"),
        ("      - ref('ex_history')\n", ""),
    )

    changed = board(1, "ex_spend", "ex_history", "ex_leads", title="Revenue")
    assert write(replace(changed, owners=["C D"])).updated == 1

    own, exposure = read_yaml(file)["exposures"]
    assert own == {"name": "sales", "type": "ml", "owner": {"name": "Us"}}
    assert (exposure["name"], exposure["label"]) == ("sales_1", "Our own")
    assert exposure["description"] == "Typed."
    assert exposure["owner"] == {"name": "C D", "email": "a@example.com"}
    assert exposure["depends_on"] == ["ref('ex_names')", "ref('spend')", "source('crm', 'leads')"]
    assert re.findall("# (.*)", file.read_text()) == ["Ours", "mine", "keep", "why"]


@pytest.mark.parametrize("addition", ["description: Typed.", "# A note"])
def test_a_gone_dashboard_takes_its_exposure_unless_that_was_edited(write, board, file, addition):
    write(*(board(number, "ex_spend", title=f"No #{number}") for number in (1, 2, 3)))
    edit(file, ('label: "No #2"', f'label: "No #2"\n    {addition}'))

    written = write(board(3, "ex_spend", title="No #3"))

    assert [each["name"] for each in read_yaml(file)["exposures"]] == ["no_2", "no_3"]
    assert (written.removed, len(written.warnings)) == (1, 1)


def test_a_dashboard_that_was_not_read_whole_keeps_its_references(write, board, file):
    write(board(1, "ex_spend", "ex_people"))
    before, gap = file.read_bytes(), Gap("A chart is hidden.", "Give rights.")

    assert write(replace(board(1, "ex_spend"), gaps=[gap])).warnings == [gap]
    assert file.read_bytes() == before


def test_an_exposure_of_dbt_superset_lineage_is_taken_over(write, board, file):
    url = "http://localhost/superset/dashboard/1"
    file.write_text(f"exposures:\n- {{name: old, type: dashboard, url: '{url}', description: D}}\n")

    write(board(1, "ex_spend"))

    [exposure] = read_yaml(file)["exposures"]
    assert (exposure["name"], exposure["description"]) == ("old", "D")
    assert exposure["depends_on"] == ["ref('spend')"]


def test_a_file_saved_on_windows_is_rewritten_only_for_a_change(write, board, file):
    write(board(1, "ex_spend"))
    file.write_bytes(saved := b"\xef\xbb\xbf---\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))

    write(board(1, "ex_spend"))
    assert file.read_bytes() == saved
    write(board(1, "ex_people"))
    assert b"- ref('ex_people')\r\n" in file.read_bytes()


@pytest.mark.parametrize(
    ("text", "table", "message"),
    [
        ("exposures: [", "ex_spend", "not valid YAML"),
        ("exposures: {name: a}", "ex_spend", "wrong shape"),
        ("exposures: []", "of_another_environment", "No dashboard reads a table"),
    ],
)
def test_nothing_is_written_after_a_fault(write, board, file, text, table, message):
    file.write_text(text)

    with pytest.raises(SetupError, match=message):
        write(board(1, table))
    assert file.read_text() == text


@given(st.text("{}%#'\" raw-"))
def test_jinja_renders_a_title_as_itself(title):
    assert jinja2.Template(without_jinja(title)).render() == title
