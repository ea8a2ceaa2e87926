"""`meltano-lineage dbt`: the events of a manifest, with no project."""

import json

import pytest

from meltano_lineage.errors import SetupError
from meltano_lineage.graph import Graph, down, find
from meltano_lineage.sources.dbt.standalone import manifest_lineage
from tests.support.events import assert_valid
from tests.support.recordings import cli


@pytest.fixture
def files(dbt):
    """manifest.json and catalog.json, as `dbt docs generate` leaves them."""
    source = dbt.source("orders")
    staged = dbt.node("staged", "select * from dw.raw.orders where id <> 'CANARY'", source)
    spend = dbt.node("spend", "select sum(total) as spent from dw.main.staged", staged)
    dbt.exposure("weekly", spend)
    dbt.held = {source: ["id", "total"], staged: ["id", "total"], spend: ["spent"]}
    dbt.work("docs")
    (dbt.root / "meltano.yml").unlink()
    found = [dbt.target / f"{kind}.json" for kind in ("manifest", "catalog")]
    for file in found:
        url = f"https://schemas.getdbt.com/dbt/{file.stem}/v1.json"
        edit(file, lambda content, url=url: content["metadata"].update(dbt_schema_version=url))
    return found


def edit(file, change):
    change(content := json.loads(file.read_text()))
    file.write_text(json.dumps(content))


def reached(lineage):
    graph = Graph.from_events(lineage.events)
    return {(n.name, n.field) for n in down(graph, find(graph, "raw.orders.total")).nodes}


def test_its_events_answer_questions_and_make_a_page(dbt, files, outside):
    manifest, catalog = files
    options = "--catalog", catalog, "--namespace", "postgres://me:CANARY@db:5432"
    written = cli("dbt", manifest, *options, "-o", "events.json", cwd=dbt.root)
    assert written.stderr == "Wrote 3 events to events.json.\n"
    text = (dbt.root / "events.json").read_text()
    assert "CANARY" not in text
    assert_valid(list(map(json.loads, text.splitlines())), outside)
    answer = cli("down", "raw.orders.total", "--load", "events.json", cwd=dbt.root).stdout
    assert "spend.spent" in answer
    assert "exposure.weekly" in answer
    cli("report", "--load", "events.json", "-o", "page.html", cwd=dbt.root)
    assert "dw.main.spend" in (dbt.root / "page.html").read_text()


@pytest.mark.parametrize(
    ("typed", "spelled"),
    [
        ("postgres://db:5432", "postgres://db:5432"),
        ("postgresql://db", "postgres://db:5432"),
        (" postgres://db:6543/ ", "postgres://db:6543"),
        ("PostgreSQL+psycopg://me:CANARY@DB/shop?sslmode=require", "postgres://DB:5432"),
        ("sqlserver://db", "mssql://db:1433"),
        ("trino://db/", "trino://db"),
        ("snowflake://shop-eu.snowflakecomputing.com/", "snowflake://shop-eu"),
        ("snowflake://xy123", "snowflake://xy123.us-west-1.aws"),
        ("bigquery://project", "bigquery"),
        ("duckdb:///data/dw.duckdb", "duckdb:///data/dw.duckdb"),
        ("arn:aws:glue:eu-west-1:123", "arn:aws:glue:eu-west-1:123"),
        ("postgres", "postgres"),
        ("My warehouse/", "My_warehouse"),
    ],
)
def test_a_typed_namespace_is_spelled_as_a_loader_spells_it(files, typed, spelled):
    for namespace in (typed, spelled):
        events, _ = manifest_lineage(*files, namespace)
        assert events[0]["outputs"][0]["namespace"] == spelled


def test_gaps_are_warnings_and_an_input_is_not_overwritten(dbt, files):
    printed = cli("dbt", files[0], cwd=dbt.root)
    assert "models/staged.sql: * stands for the columns of dw.raw.orders" in printed.stderr
    assert json.loads(printed.stdout.splitlines()[0])["outputs"][0]["namespace"] == "postgres"
    assert "is being read" in cli("dbt", files[0], "-o", files[0], cwd=dbt.root, status=2).stderr


def test_files_as_windows_saves_them_give_the_same(files):
    expected = reached(manifest_lineage(*files))
    for file in files:
        text = json.dumps(json.loads(file.read_text()), indent=1)
        file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert reached(manifest_lineage(*files)) == expected >= {("dw.main.spend", "spent")}


def test_an_older_catalog_is_never_taken_for_the_whole_of_a_table(dbt, files):
    dbt.sources["source.shop.orders"]["columns"] = {"doubtful": {"name": "doubtful"}}
    dbt.work("compile")
    lineage = manifest_lineage(*files)
    assert ("dw.main.spend", "spent") in reached(lineage)
    assert "doubtful" not in json.dumps(lineage.events)
    older, star = lineage.gaps
    assert "is older than" in older.reason
    assert "* stands for" in star.reason


def test_the_catalog_gives_the_columns_of_a_python_model_to_its_readers(dbt, files):
    scored = dbt.node("scored", None, language="python")
    copy = dbt.node("copy", "select * from dw.main.scored", scored)
    dbt.held |= {scored: ["score"], copy: ["score"]}
    dbt.work("docs")
    events, [gap] = manifest_lineage(*files)
    graph = Graph.from_events(events)
    assert down(graph, find(graph, "scored.score")).nodes[-1].name == "dw.main.copy"
    assert "Python model" in gap.reason


def uncompile(content):
    for node in content["nodes"].values():
        del node["compiled_code"]


def make_cycle(content):
    content["nodes"]["model.shop.staged"]["depends_on"]["nodes"] = ["model.shop.spend"]


def retarget(content):
    content["metadata"]["invocation_id"] = "another"
    for table in content["nodes"].values():
        table["metadata"]["schema"] = "dev"


@pytest.mark.parametrize(
    ("which", "change", "message"),
    [
        (0, uncompile, "has no compiled SQL"),
        (0, make_cycle, "depends on itself"),
        (0, lambda content: content["nodes"].clear(), "has no models"),
        (0, dict.clear, "is not one of dbt's artifacts"),
        (1, lambda content: content.pop("nodes"), "is damaged"),
        (1, retarget, "is of another project or target"),
    ],
)
def test_a_file_that_cannot_serve_is_refused_with_its_cause(files, which, change, message):
    edit(files[which], change)
    with pytest.raises(SetupError, match=message):
        manifest_lineage(*files)


def test_swapped_and_missing_files_are_named(files):
    manifest, catalog = files
    with pytest.raises(SetupError, match="is dbt's catalog file, not its manifest"):
        manifest_lineage(catalog, manifest)
    with pytest.raises(SetupError, match="is dbt's manifest file, not its catalog"):
        manifest_lineage(manifest, manifest)
    with pytest.raises(SetupError, match="No such file"):
        manifest_lineage(manifest, catalog.with_name("nothing.json"))
