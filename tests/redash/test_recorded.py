"""Reading the recorded Redash. The truth of a query's columns is the result that it gave there."""

import msgspec
import pytest

from meltano_lineage.errors import LineageError
from meltano_lineage.settings.utility import DataSourceRule
from tests.support.redash import ADMIN, NAMESPACE, READER, recorded, replaying


@pytest.fixture(scope="module")
def jobs():
    with replaying() as server:
        return server.read(drafts=True)


def edges(job):
    """By column, and under `rows` for what decides the rows."""
    [output] = job.outputs
    return {
        name: " ".join(sorted({f"{o.dataset.name.split('.')[-1]}.{o.column}" for o in origins}))
        for name, origins in (output.origins | {"rows": output.row_origins}).items()
        if origins
    }


def test_columns_are_those_of_the_real_results(jobs):
    results = recorded("result_columns")
    del results["22"]  # It is not listed.
    whole = 0
    for number, real in results.items():
        job = jobs[f"query.{number}"]
        real = [name.replace("7654321", "'***'") for name in real]
        names = [column.name for column in job.outputs[0].columns or ()]
        assert names == ([name for name in real if name in names] if job.gaps else real)
        whole += not job.gaps
    assert whole == 16


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (
            4,
            {
                "id": "customers.id",
                "converted": "orders.total",
                "rows": "customer_names.value customers.email customers.id customers.name "
                "orders.customer_id orders.id orders.updated_at",
            },
        ),
        (
            11,
            {
                "customer_name": "revenue_by_customer.customer name",
                "email": "old_emails.email",
                "hundreds": "revenue_by_customer.revenue",
                "rows": "old_emails.id revenue_by_customer.id",
            },
        ),
        (12, {"id": "one_order.id", "total": "one_order.total"}),
        (
            13,
            {
                "hundreds": "revenue_and_emails.hundreds",
                "day__filter": "refunded_orders.day::filter",
            },
        ),
        (18, {"total": "orders.total"}),
        (19, {"total": "orders.total", "rows": "orders.total"}),
    ],
)
def test_a_query_is_traced_whole(jobs, number, expected):
    job = jobs[f"query.{number}"]
    assert (edges(job), job.gaps) == (expected, [])


@pytest.mark.parametrize(
    ("number", "expected", "reason"),
    [
        (5, {"id": "customers.id"}, "A parameter may name"),
        (6, {}, "A parameter may name"),
        (7, {}, "A parameter may name"),
        (8, {"id": "orders.id", "total": "orders.total"}, "A parameter may name"),
        (14, {"id": "revenue_by_customer.id"}, "A parameter may name"),
        (15, {}, "'Scripts' has no SQL"),
        (16, {}, "columns that it reads of query_15"),
        (20, {}, "* stands for"),
        (25, {"id": "visits.id"}, "Only the last"),
        (27, {}, "left out"),
        (28, {}, "query_9999, which is deleted"),
        (29, {"id": "orders.id"}, "A parameter may name"),
    ],
)
def test_what_is_not_certain_is_a_gap(jobs, number, expected, reason):
    job = jobs[f"query.{number}"]
    [gap] = job.gaps
    assert edges(job) == expected
    assert reason in gap.reason


def test_every_origin_is_a_column_of_an_input(jobs):
    for job in jobs.values():
        listed = {(table.name, c.name) for table in job.inputs for c in table.columns or ()}
        for output in job.outputs:
            for origins in (*output.origins.values(), output.row_origins):
                assert {(origin.dataset, origin.column) for origin in origins} <= listed


def test_no_key_value_or_literal_leaves(jobs):
    text = msgspec.json.encode(jobs)
    assert b"CANARY" not in text
    assert b"7654321" not in text
    assert b"2026-" not in text


def test_a_dashboard_has_a_column_for_each_query(jobs):
    board = jobs["dashboard.1"]
    assert list(edges(board)) == ["revenue_by_customer", "revenue_and_emails", "margins"]
    assert edges(board)["margins"] == "margins.margin"
    assert [tag.key for tag in board.tags] == ["finance"]


def test_drafts_and_archived_queries_are_read_only_where_they_are_used(redash, jobs):
    published = redash.read()
    assert jobs.keys() - published.keys() == {"query.24", "dashboard.3"}
    assert {"query.2", "query.10"} <= published.keys()
    assert "query.10" not in redash.read(exclude=["results"])


def test_a_data_source_outside_the_administrators_groups_is_a_gap(redash, jobs):
    assert "'Payroll'" in jobs["data_source.6"].gaps[0].reason
    assert "data_source.6" not in redash.read(exclude=["pay*"])


def test_a_user_who_cannot_see_options_needs_a_rule(redash):
    job = redash.read(READER)["query.1"]
    assert (job.inputs, edges(job)) == ([], {})
    assert "{match: 'Warehouse', namespace: <namespace>" in job.gaps[0].fix

    job = redash.read(READER, data_sources=[DataSourceRule("ware*", NAMESPACE)])["query.1"]
    assert job.inputs == []
    assert "database: <name>" in job.gaps[0].fix

    rules = [DataSourceRule("*", NAMESPACE, "logs_dwh_a", "raw")]
    told, seen = redash.read(READER, data_sources=rules), redash.read()
    assert all(told[f"query.{n}"] == seen[f"query.{n}"] for n in (1, 4, 11, 15, 18))
    assert "cannot see 1 of its widgets" in told["dashboard.1"].gaps[0].reason
    assert "query_21, which is deleted, hidden" in told["query.23"].gaps[0].reason


def test_a_query_that_becomes_hidden_stays_as_it_was_last_read(redash):
    rules = {"data_sources": [DataSourceRule("*", NAMESPACE, "logs_dwh_a")]}
    for answers in redash.answers.values():
        [reader] = (each for each in answers["/queries"][1]["results"] if each["id"] == 23)
        reader["query"] = "select * from query_21"
    before = redash.read(**rules)
    after = redash.read(READER, before.values(), **rules)
    for name in ("query.21", "query.23", "dashboard.1"):
        assert edges(after[name]) == edges(before[name]) != {}
    assert "now hidden from this user" in after["query.21"].gaps[0].reason
    assert redash.read(READER, after.values(), **rules) == after
    assert redash.read(ADMIN, after.values(), **rules) == before
    assert "query.21" not in redash.read(READER, after.values(), exclude=["Margins"], **rules)


def test_a_dashboard_that_is_only_unlisted_stays(redash):
    before = redash.read()
    redash.answers[ADMIN]["/dashboards"][1]["results"].clear()
    assert redash.read(last=before.values()) == before


def test_another_host_name_is_a_gap_that_names_its_rule(redash):
    redash.answers[ADMIN]["/data_sources/1"][1]["options"]["host"] = "db"
    [gap] = redash.read()["query.3"].gaps
    assert f"{{match: 'Warehouse', namespace: {NAMESPACE}}}` to `data_sources`" in gap.fix


def chain(redash, texts):
    [model] = (each for each in redash.queries if each["id"] == 13)
    redash.queries[:0] = (model | {"id": number, "query": sql} for number, sql in texts.items())


@pytest.mark.slow
def test_a_long_chain_of_results_is_followed(redash):
    texts = {n: f"select * from query_{n + 1}" for n in range(100, 1200)}
    chain(redash, texts | {1200: "select id from query_9"})
    assert edges(redash.read()["query.100"]) == {"id": "results_of_results.id"}


def test_queries_that_read_each_other_have_gaps(redash):
    chain(redash, {100: "select a from query_101", 101: "select a from query_100"})
    jobs = redash.read()
    assert "reads it back" in jobs["query.101"].gaps[0].reason


def test_a_reading_that_finds_nothing_fails(redash):
    with pytest.raises(LineageError, match="Check `exclude`"):
        redash.read(exclude=["*"])
    redash.queries.clear()
    with pytest.raises(LineageError, match="shows no query"):
        redash.read()
