"""SQL files, on the command line and in a project."""

import json
import os
from itertools import permutations
from types import SimpleNamespace

import msgspec
import pytest

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.sources.sql_files.scripts import Script, analyse_scripts
from meltano_lineage.sources.sql_files.source import SqlFileSource
from meltano_lineage.sql import Session, cache, script
from tests.support.events import assert_valid, edges, is_definition
from tests.support.receiver import receiving
from tests.support.recordings import Recording, cli, parse_events

FOLDER = {"path": "sql", "dialect": "postgres", "schema": "public"}


def write(root, **files):
    for name, text in files.items():
        (root / "sql").mkdir(exist_ok=True)
        (root / "sql" / f"{name}.sql").write_bytes(text.encode())


def outputs(events):
    return {o["name"]: edges(o) for e in events if is_definition(e) for o in e["outputs"]}


@pytest.fixture
def shop(tmp_path):
    shop = Recording.copy("v4-mapper", tmp_path)
    shop.configure(sql=[FOLDER])
    return shop


def test_the_command_needs_no_project_and_orders_its_files(tmp_path, outside):
    write(
        tmp_path,
        a="\ufeffselect *\r\nfrom stage.users\r\n",
        b="selec oops (;\n"
        "create table stage.users as select id, md5(mail || 'CANARY') as key from raw.users;",
    )
    (tmp_path / "tables.json").write_text(json.dumps({"raw.users": ["id", "mail"]}))
    done = cli(
        "sql",
        "sql/a.sql",
        "sql/b.sql",
        "--dialect",
        "Postgres",
        "--schema",
        "tables.json",
        "--target",
        "mart.out",
        cwd=tmp_path,
    )
    events = parse_events(done.stdout)
    assert outputs(events) == {
        "stage.users": {"id": ["id"], "key": ["mail"]},
        "mart.out": {"id": ["id"], "key": ["key"]},
    }
    assert "sql/b.sql:1" in done.stderr
    assert "CANARY" not in done.stdout + done.stderr
    assert_valid(events, outside)


def test_a_wrong_call(tmp_path):
    write(tmp_path, a="select 1")
    assert "postgres" in cli("sql", "sql/a.sql", "--dialect", "nope", cwd=tmp_path, status=2).stderr
    assert "--target" in cli("sql", "sql/a.sql", "--dialect", "postgres", cwd=tmp_path).stderr
    assert (
        "nope.sql" in cli("sql", "nope.sql", "--dialect", "postgres", cwd=tmp_path, status=1).stderr
    )


def test_a_folder_carries_on_from_the_loaded_tables(shop, outside):
    write(
        shop.root,
        a="create view people as select * from stage",
        b="\n\ncreate table stage as select * from raw.customers",
    )
    shown = shop.cli("up", "people.email_hash").stdout
    assert "sql/b.sql:3" in shown
    assert "logs_shop_a.public.customers.email  masked" in shown
    assert "Also in the graph: 2 SQL statements." in shop.cli("--format", "table").stdout
    assert_valid(shop.events(), outside)


@pytest.mark.usefixtures("each_store")
def test_only_changes_are_published_and_a_deleted_file_leaves_the_graph(shop):
    write(
        shop.root,
        a="create view a as select id from raw.refunds",
        b="create view b as select * from a",
    )
    with receiving() as server:

        def published():
            server.accepted.clear()
            shop.cli("--publish", "--url", server.url)
            return server.accepted

        assert len(outputs(published())) == 2
        assert published() == []
        write(shop.root, a="create view a as select order_id from raw.refunds")
        assert outputs(published())["logs_dwh_a.public.b"] == {"order_id": ["order_id"]}
        (shop.root / "sql/b.sql").unlink()
        assert [(e["job"]["name"], e["outputs"]) for e in published()] == [
            ("dev.sql.sql/b.logs_dwh_a.public.b", [])
        ]
        assert published() == []
    assert "public.b" not in shop.cli("list").stdout


def test_check_prints_the_settings_that_are_missing(shop):
    write(
        shop.root, bare="select id from raw.refunds", template="select id from {{ layer }}.refunds"
    )
    shown = shop.cli("check", status=1).stdout
    assert '{"match": "bare.sql", "target": "schema.table"}' in shown
    assert '{"match": "template.sql", "parameters": {"layer": "..."}}' in shown


def test_parameters_targets_labels_and_globs(shop):
    write(
        shop.root,
        report="select {{ column }} as x, {{ macros.ds_add(ds, 1) }} as day "
        "from {{ layer }}.refunds where '{{ ds }}' > ''",
        dated="create table copy as select id from raw.events_{{ ds }}",
        scratch="create table scratch as select 1 as x",
    )
    rule = {
        "match": "report.sql",
        "target": "by_{{ column }}",
        "parameters": [{"column": "id"}, {"column": "order_id"}],
    }
    settings = {
        "parameters": {"layer": "raw"},
        "ignore_parameters": ["ds", "macros"],
        "labels": {"team": "finance"},
    }
    shop.configure(sql=[FOLDER | settings | {"files": [rule], "exclude": ["**/SCRATCH*"]}])
    assert outputs(shop.events()) == {
        "logs_dwh_a.public.by_id": {"x": ["id"]},
        "logs_dwh_a.public.by_order_id": {"x": ["order_id"]},
        "logs_dwh_a.public.copy": {},
    }
    assert "events_" not in shop.cli("list").stdout
    assert "by_id" in shop.cli("list", "--label", "team:finance").stdout


@pytest.mark.parametrize(
    "template",
    ["{{ ''.__class__.__mro__ }}", "{{ 'x' * 10**9 }}", "{% include '/etc/passwd' %}", "{% if %}"],
)
def test_a_bad_template_is_a_gap_and_stops_nothing_else(shop, template):
    write(
        shop.root,
        bad=f"create table bad as select '{template}' as x",
        good="create table good as select id from raw.refunds",
    )
    assert list(outputs(shop.events())) == ["logs_dwh_a.public.good"]
    assert "sql/bad.sql" in shop.cli("check", status=1).stdout


def test_a_folder_at_a_url_that_goes_away_keeps_its_last_reading(shop):
    write(shop.root, a="create view a as select id from raw.refunds")
    shop.configure(sql=[FOLDER | {"path": f"file://{shop.root}/sql"}])
    before = shop.events()
    (shop.root / "sql").rename(shop.root / "moved")
    done = shop.cli()
    assert (parse_events(done.stdout), len(outputs(before))) == (before, 1)
    assert "Cannot read" in done.stderr


def test_files_that_read_each_other(shop):
    write(shop.root, a="insert into a (x) select y from b", b="insert into b (y) select x from a")
    assert outputs(shop.events()) == {
        "logs_dwh_a.public.a": {"x": ["y"]},
        "logs_dwh_a.public.b": {"y": ["x"]},
    }


def command(folder, *arguments, dialect="postgres", status=0):
    done = cli("sql", *arguments, "--dialect", dialect, cwd=folder, status=status)
    return parse_events(done.stdout)


@pytest.mark.parametrize(
    ("dialect", "target", "read", "stored"),
    [
        ("snowflake", "mart.out", "mart.out", "MART.OUT"),
        ("snowflake", 'mart."Out"', 'mart."Out"', "MART.Out"),
        ("postgres", "Mart.Out", "mart.out", "mart.out"),
        ("postgres", "mart.Out", 'mart."Out"', "mart.Out"),
        ("bigquery", "`my-shop.mart.Out`", "`my-shop`.mart.Out", "my-shop.mart.Out"),
        ("tsql", "[mart].[out]", "mart.out", "mart.out"),
    ],
)
def test_a_target_is_the_table_that_sql_of_that_name_reads(tmp_path, dialect, target, read, stored):
    write(tmp_path, a=f"create view v as select * from {read}", b="select id from t")
    first, second = command(tmp_path, "sql/a.sql", "sql/b.sql", "--target", target, dialect=dialect)
    assert first["outputs"][0]["name"] == second["inputs"][0]["name"] == stored
    assert len(edges(second["outputs"][0])) == 1


def test_a_schema_file_is_read_as_sql_reads_names(tmp_path):
    write(tmp_path, a='create view v as select id, "tip" from raw.rides')
    (tmp_path / "s.yml").write_text("raw.rides: [id, tip]")
    events = command(tmp_path, "sql/a.sql", "--schema", "s.yml", dialect="snowflake")
    assert outputs(events) == {"V": {"ID": ["ID"], "tip": ["tip"]}}


@pytest.mark.parametrize("create", ["create table t (x int)", "create table t as select * from u"])
def test_a_table_is_created_before_it_is_filled(tmp_path, create):
    write(tmp_path, a=create, b="insert into t select y from s", c="create table u (x int)")
    assert outputs(command(tmp_path, "sql/*.sql")[-1:]) == {"t": {"x": ["y"]}}


def analysed(texts, analyser):
    session = Session("postgres", "postgres")
    scripts = [Script(f"{n}.sql", text, session, None, "") for n, text in enumerate(texts)]
    return analyse_scripts(scripts, analyser)


def test_files_that_feed_each_other_are_parsed_once(monkeypatch):
    texts = [
        'CREATE OR REPLACE VIEW "mart"."c" AS SELECT * FROM "stage"."b"',
        "create table stage.b as with c as (select * from a) select * from c",
        "insert into a select y from s",
        "create table if not exists a (x int)",
    ]
    parsed, parse = [], script.parse_script
    monkeypatch.setattr(script, "parse_script", lambda *a: parsed.append(a[0]) or parse(*a))
    jobs = analysed(texts, cache.Analyser(Warehouse()))
    assert sorted(parsed) == sorted(texts)
    assert [list(job.outputs[0].origins) for job in jobs[1:]] == [["x"]] * 3


@pytest.mark.parametrize("order", list(permutations(range(4)))[::5])
def test_the_lineage_does_not_rest_on_the_guessed_order_or_on_the_cache(monkeypatch, order):
    texts = [
        "select * into t from u",
        "insert into t select y from s",
        "create table u (x int)",
        "create view v as select * from s, t",
    ]
    expected = analysed(texts, first := cache.Analyser(Warehouse()))
    assert [job.location for job in expected[:2]] == ["2.sql:1", "0.sql:1"]
    monkeypatch.setattr("meltano_lineage.sources.sql_files.scripts.likely_order", lambda _: order)
    assert analysed(texts, cache.Analyser(Warehouse())) == expected
    assert analysed(texts, cache.Analyser(Warehouse(), first.worth_keeping())) == expected


def test_a_typed_namespace_is_spelled_as_a_loader_spells_it(tmp_path):
    write(tmp_path, a="create view v as select x from t")
    [event] = command(tmp_path, "sql/a.sql", "--namespace", "postgresql://h/")
    assert event["outputs"][0]["namespace"] == "postgres://h:5432"


def test_a_file_is_one_job_however_it_is_named(tmp_path):
    write(tmp_path, a="create view v as select x from t")
    events = command(tmp_path, "sql/*.sql", "./sql/a.sql", "--namespace", "postgres://u:CANARY@h:1")
    assert [event["job"]["name"] for event in events] == ["sql.sql/a.v"]
    assert events[0]["outputs"][0]["namespace"] == "postgres://h:1"


@pytest.mark.parametrize("outfile", ["sql/a.sql", "s.yml"])
def test_what_is_read_is_never_overwritten(tmp_path, outfile):
    write(tmp_path, a="select 1")
    (tmp_path / "s.yml").write_text("t: [x]")
    before = (tmp_path / outfile).read_text()
    command(tmp_path, "sql/*.sql", "--schema", "s.yml", "-o", outfile, status=2)
    assert (tmp_path / outfile).read_text() == before


@pytest.mark.parametrize(
    ("dialect", "target", "stored"),
    [("snowflake", "out", "DW.MART.OUT"), ("mysql", "other.out", "other.out")],
)
def test_a_folder_completes_its_targets_as_its_dialect_does(shop, dialect, target, stored):
    write(shop.root, a="select id from t")
    where = {"dialect": dialect, "namespace": "there", "database": "dw", "schema": "mart"}
    shop.configure(sql=[FOLDER | where | {"files": [{"match": "a.sql", "target": target}]}])
    assert list(outputs(shop.events())) == [stored]


def test_a_statement_is_a_run_whose_id_follows_its_content_and_that_loads_nothing(shop):
    def statement(sql):
        write(shop.root, a=f"create table mart.a as {sql}")
        [event] = filter(is_definition, shop.events())
        return event

    first, second, again = map(statement, ["select 1 as a", "select 1 as b", "select 1 as a"])
    assert first["eventType"] == "COMPLETE"
    assert first["run"] == again["run"] != second["run"]
    datasets = json.loads(shop.cli("status", "--format", "json").stdout)["datasets"]
    assert [each["lastLoaded"] for each in datasets if each["name"].endswith("mart.a")] == [None]
    command = ("sql", "sql/a.sql", "--dialect", "postgres")
    [one], [other] = (parse_events(cli(*command, cwd=shop.root).stdout) for _ in range(2))
    assert one["run"] == other["run"]


def test_an_analysis_does_not_outlive_the_code_that_made_it(tmp_path, monkeypatch):
    def analyse_with(code, remembered):
        for name, text in code.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
            os.utime(tmp_path / name, (0, 0))
        monkeypatch.setattr(cache, "_analyser_version", cache._analyser_version.__wrapped__)
        monkeypatch.setattr(cache, "__file__", str(tmp_path / "sql/cache.py"))
        analyser = cache.Analyser(Warehouse(), remembered)
        analyser.analyse("select 1", Session("postgres", "db"))
        anew = analyser.worth_keeping()
        monkeypatch.undo()
        return anew

    first = analyse_with({"sql/scope.py": "a", "core/literals.py": "a"}, None)
    assert analyse_with({}, first) is None
    second = analyse_with({"sql/scope.py": "b"}, first)
    assert second.keys().isdisjoint(first)
    assert analyse_with({"core/literals.py": "b"}, second).keys().isdisjoint(second)


def test_the_uncompressed_analyses_of_the_first_release_are_made_anew():
    old = {"0" * 32: msgspec.Raw(b'{"asked":[],"answers":"","statements":[]}')}
    texts = ["create view v as select x from t"]
    analyser = cache.Analyser(Warehouse(), old)
    assert analysed(texts, analyser) == analysed(texts, cache.Analyser(Warehouse()))
    assert analyser.worth_keeping().keys().isdisjoint(old)


def traced(root, dialect, tables, column, **files):
    write(root, **files)
    (root / "tables.json").write_text(json.dumps(tables))
    done = cli("sql", "sql/*.sql", "--dialect", dialect, "--schema", "tables.json", cwd=root)
    assert done.stderr == ""
    (root / "events.json").write_text(done.stdout)
    return cli("up", column, "--load", "events.json", cwd=root).stdout


@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_renamed_column_keeps_its_source(tmp_path, in_one_file):
    steps = {
        "1": "create table mart.t as select id, total from raw.orders;",
        "2": "alter table mart.t rename column total to amount;",
        "10": "create table mart.u as select * from mart.t;",
    }
    files = {"q": " ".join(steps.values())} if in_one_file else steps
    tables = {"raw.orders": ["id", "total"]}
    assert "raw.orders.total" in traced(tmp_path, "postgres", tables, "mart.u.amount", **files)


@pytest.mark.parametrize("step", [1, -1])
def test_other_sources_are_not_given_an_altered_tables_old_columns(step):
    sql = "create table t (a int); alter table t rename a to b; create table u (a int)"
    script = Script("q.sql", sql, Session("postgres", "db"), None, "")
    warehouse = Warehouse()
    for transform in analyse_scripts([script], cache.Analyser(Warehouse()))[::step]:
        stored = SimpleNamespace(setup=SimpleNamespace(transform=transform))
        SqlFileSource.add_tables(None, stored, warehouse)
    assert [bool(warehouse.find(DatasetName("db", name)).columns) for name in "tu"] == [False, True]


def test_final_only_merges_rows(tmp_path):
    sql = "create view mart.people as select id, name from raw.people final"
    tables = {"raw.people": ["id", "name"]}
    assert "raw.people.name" in traced(tmp_path, "clickhouse", tables, "mart.people.name", q=sql)


def test_a_stored_insert_proves_only_the_columns_that_it_lists():
    def stored(sql):
        script = Script("a.sql", sql, Session("postgres", "db"), None, "")
        [transform] = analyse_scripts([script], cache.Analyser(Warehouse()))
        return SimpleNamespace(setup=SimpleNamespace(transform=transform))

    warehouse, name = Warehouse(), DatasetName("db", "t")
    for sql in ("insert into t (a) values (1)", "copy t (b) from stdin"):
        SqlFileSource.add_tables(None, stored(sql), warehouse)
    assert warehouse.find(name).columns is None
    assert [column.name for column in warehouse.find(name).some_columns] == ["a", "b"]
    SqlFileSource.add_tables(None, stored("create table t (a int, b int, c int)"), warehouse)
    assert len(warehouse.find(name).columns) == 3


@pytest.mark.parametrize(
    ("place", "kind"), [("out/users", "reaches"), ("*.public.again", "untraced")]
)
def test_audit_follows_a_column_into_files_and_out_again(shop, place, kind):
    write(
        shop.root,
        a="create table users (mail text); copy users to 's3://lake/out/users';"
        "create table again (mail text); copy again from 's3://lake/out/'",
    )
    shop.configure(
        sql=[FOLDER],
        labels=[{"dataset": "*.public.users", "column": "mail", "labels": {"pii": True}}],
        policies=[{"name": "stays", "label": "pii:true", "never_in": [place]}],
    )
    found = json.loads(cli("audit", "--format", "json", cwd=shop.root, status=1).stdout)
    assert {violation["kind"] for violation in found["violations"]} == {kind}
