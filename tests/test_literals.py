"""Canaries, planted wherever a literal can stand, reach no event, store, page or message."""

import random
import re
from contextlib import closing

import msgspec
import pytest

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Origin
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import LineageError
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.sources.stored_literals import with_blanked_copies, without_literals
from meltano_lineage.store.runs import RunStore
from meltano_lineage.store.sqlite import SqliteDatabase
from meltano_lineage.store.versions import replace_definitions
from tests.support import mapping
from tests.support.analyser import analyse
from tests.support.events import edges
from tests.support.recordings import Recording
from tests.support.superset_answers import Answers

CANARY = re.compile(rb"canary|912345602|\b48213\b", re.IGNORECASE)
# L is a literal, and E a literal or another of these.
LITERALS = "'CANARY' 912345602 48213 -48213 48213.5 48213e3 x'912345602a' N'CANARY'"
EXPRESSIONS = """
a = E; E <> b; a in (E, E); a between L and L; a like 'CANARY%'; coalesce(a, E); nullif(a, E)
case a when L then E else E end; case when a > E then b end; cast(E as varchar(9)); f(E, a)
md5(concat(a, E)); a * 912345602; (select max(b) from u where c = E); a /* CANARY */; (E)
date 'CANARY'; d > d - interval '48213' day; a = 48213 + 48213; sum(case when a = E then 1 end)
"""
STATEMENTS = """
select E as v, E, b from t where E -- CANARY
select a, count(*) from t join u on E group by 1 having E order by E
with c as (select E as v, a from t) select * from c union all select L, E from u
insert into o (v, w) values (L, L)
update o set v = E from t where E
delete from o where a in (select a from t where E)
merge into o using t on E when matched then update set v = E
select E from from where E
select * from (select a, b, c from t) s pivot (sum(a) for b in ('CANARY', 912345602)) p
"""
DIALECTS = {
    "postgres": "$$CANARY$$; $x$CANARY$x$; E'\\'CANARY'; U&'CANARY'; a = any(array[L])",
    "mysql": "\"CANARY\"; 0x912345602; _utf8'CANARY'; a = interval 48213 day; field(a, L)",
    "sqlite": 'a = "CANARY"; a in ("CANARY", "CANARY 2"); coalesce(a, "CANARY"); a || "CANARY"',
    "duckdb": "list_filter(a, x -> 'CANARY' = x); [L]; {'k': L}; a = 912345602_1",
    "trino": "any_match(a, x -> 'CANARY' = x); reduce(a, L, (s, x) -> 'CANARY', s -> 'CANARY')",
    "spark": "exists(a, x -> \"CANARY\" = x); a = 48213L; r'CANARY'; a <=> L",
    "clickhouse": "arrayExists(x -> 'CANARY' = x, a); has(a, L)",
    "snowflake": "$$CANARY$$; filter(a, x string -> 'CANARY' = x); iff(a = L, L, L)",
    "bigquery": "'''CANARY'''; b\"CANARY\"; struct(L as k); json_value(a, '$[?(@ == \"CANARY\")]')",
    "tsql": "0x912345602; [it's] + 'CANARY' + 'CANARY'; a = $48213; iif(a = L, L, L)",
    "oracle": "decode(a, L, L); nvl(a, L)",
}


def planted(template, dialect, chance):
    forms = re.split("; |\n", EXPRESSIONS.strip()) + DIALECTS[dialect].split("; ") * 2
    for _ in range(2):
        template = re.sub(r"\bE\b(?!')", lambda _: chance.choice(forms), template)
    return re.sub(r"\b[EL]\b(?!')", lambda _: chance.choice(LITERALS.split()), template)


def assert_clean(content):
    found = CANARY.search(content)
    assert not found, content[max(0, found.start() - 100) : found.end() + 40]


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3, 4))])
def test_sql_files_in_any_dialect(tmp_path, seed):
    chance, folders = random.Random(seed), []
    for dialect in DIALECTS:
        (tmp_path / dialect).mkdir()
        for number, template in enumerate(STATEMENTS.strip().splitlines() * 2):
            text = planted(template, dialect, chance)
            made = f"create table o{number} as " if text.startswith(("select", "with")) else ""
            (tmp_path / dialect / f"{number}.sql").write_text(made + text)
        folders.append({"path": dialect, "dialect": dialect, "namespace": f"{dialect}://db"})
    (tmp_path / "meltano.yml").write_text("plugins: {}")
    project = Recording(tmp_path)
    project.configure(sql=folders)

    events, page = project.cli("--debug"), project.cli("report", "-o", "page.html")

    assert events.stdout.count("columnLineage") > 60
    assert_clean((events.stdout + events.stderr + page.stdout + page.stderr).encode())
    assert_clean(project.stored_bytes())
    assert_clean((tmp_path / "page.html").read_bytes())


@pytest.mark.parametrize("seed", range(10))
def test_superset(seed):
    chance = random.Random(seed)

    def term():
        text = planted("E", "postgres", chance)
        return {"expressionType": "SQL", "sqlExpression": text, "label": text}

    transforms = Answers(
        form={"metrics": [term(), term(), "m"], "groupby": [term()], "adhoc_filters": [term()]},
        sql=planted("select *, E as e from t where E", "postgres", chance),
        metrics=[{"metric_name": "m", "expression": term()["sqlExpression"]}],
    ).read()
    assert_clean(msgspec.json.encode(transforms))
    assert list(map(without_literals, transforms)) == transforms


def test_quoted_words_in_sqlite_are_columns_where_they_can_be():
    sql = 'select "a", b = "c" as v, b = "CANARY" as w from t'
    [statement] = analyse(sql, "sqlite", {"t": ["a", "b", "c"]})
    assert statement.sql == sql.replace('"CANARY"', "'***'")
    origins = statement.output.origins
    assert {name: [o.column for o in origins[name]] for name in origins} == {
        "a": ["a"],
        "v": ["b", "c"],
        "w": ["b"],
    }


def test_a_quoted_word_that_sqlites_case_compares_is_text():
    sql = 'select case b when "CANARY" then 1 end as v, case when "c" then 1 end as w from t'
    [statement] = analyse(sql, "sqlite", {})
    assert statement.sql == sql.replace('"CANARY"', "'***'")
    assert [origin.column for origin in statement.output.origins["v"]] == ["b"]


def test_what_feeds_a_pivots_unnamed_columns_still_reaches_its_table():
    [statement] = analyse("pivot t on b in ('x') using sum(c)", "duckdb", {"t": ["a", "b", "c"]})
    assert not statement.defines_output
    assert {origin.column for origin in statement.output.row_origins} == {"a", "b", "c"}


@pytest.mark.parametrize("value", ["CANARY", "x.CANARY", "x-CANARY", "912345602", "48213"])
def test_an_unquoted_variable_in_the_projects_files(tmp_path, value):
    shop = Recording.copy("v4-mapper", tmp_path)
    changes = ("md5(email)", "md5($COLUMN) + str(0 * $SALT) + str(0 * v_${PEPPER})")
    (file := shop.root / "meltano.yml").write_text(file.read_text().replace(*changes))
    events = shop.events(env={"SALT": value, "PEPPER": "CANARY2", "COLUMN": "email"})
    assert_clean(msgspec.json.encode(events) + shop.stored_bytes())
    assert any("email" in str(edges(o).get("email_hash")) for e in events for o in e["outputs"])


@pytest.mark.parametrize("value", ["CANARY", "x.CANARY", "912345602", "48213"])
def test_an_unquoted_variable_in_a_mapper(value):
    config = {"stream_maps": {"users": {"key": f"md5(email + str({value}))"}}}
    schema = mapping.schema({"email": "string"})
    assert_clean(mapping.run(config, schema).log.encode())
    try:
        said = mapping.run(config, schema, mapping.record({"email": "a"})).log
    except LineageError as error:
        said = str(error)
    assert_clean(said.encode())


def test_what_an_older_release_stored_is_not_emitted_nor_sent_again(tmp_path):
    def job(sql, name, origins, source="postgres://db"):
        table = Dataset(DatasetName(source, "t"), [Column("a", "any"), Column("b", "any")])
        found = {column: [Origin(table.name, *o) for o in of] for column, of in origins.items()}
        output = Dataset(name, [Column(column, "any") for column in origins], found)
        return Transform(
            name=name.name,
            integration="SQL",
            kind="QUERY",
            inputs=[table],
            outputs=[output],
            sql=sql,
        )

    step = ("a", "TRANSFORMATION", False, "a = 912345602")
    old = [
        job("select a = 912345602 from t", DatasetName("db", "plain"), {step[-1]: [step]}),
        job("select any_match(a, x -> 'CANARY' = x)", DatasetName("db", "lambda"), {}),
        job('select a from t where b = "CANARY"', DatasetName("db", "quoted"), {}, "sqlite://db"),
        job(None, DatasetName("superset://bi", "chart.1.x"), {"SUM(a = 48213)": [("a",)]}),
        job(
            "select * from t pivot (sum(a) for b in ('***'))",
            DatasetName("db", "turned"),
            {"'CANARY'": [("a", "AGGREGATION"), ("b", "CONDITIONAL")]},
        ),
    ]
    (tmp_path / "meltano.yml").write_text("{}")
    with closing(SqliteDatabase(tmp_path / ".meltano/lineage")) as database:
        replace_definitions(RunStore(database), "superset", None, old)
        with History(Project(tmp_path)) as history:
            events = list(history.events())
        assert not replace_definitions(RunStore(database), "superset", None, old)
    assert len(events) == len(old)
    assert_clean(msgspec.json.encode(events))
    once = list(map(without_literals, old))
    assert list(map(without_literals, once)) == once


def test_a_stored_model_that_copies_a_column_named_after_its_sql():
    source, first, second, third = (DatasetName("db", name) for name in "abcd")
    name, real = "(ssn = 912345602)", "total > 100"
    columns = [Column(name, "any"), Column(real, "any")]
    origins = {name: [Origin(source, "ssn", "TRANSFORMATION", False, name)]}

    def model(read, written, origins):
        tables = {"inputs": [read], "outputs": [Dataset(written, columns, origins)]}
        return Transform(name=written.name, integration="DBT", kind="MODEL", **tables)

    def copying(read, written):
        return model(Dataset(read, columns), written, {c: [Origin(read, c)] for c in (name, real)})

    old = [model(Dataset(source), first, origins), copying(first, second), copying(second, third)]
    blanked = list(map(without_literals, with_blanked_copies(old)))
    assert b"912345602" not in msgspec.json.encode(blanked)
    [last] = blanked[-1].outputs
    assert last.origins == {c.name: [Origin(second, c.name)] for c in blanked[0].outputs[0].columns}
    assert real in last.origins
