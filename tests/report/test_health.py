"""The page shows the states that `status` finds, and their causes."""

from datetime import timedelta

import pytest

from meltano_lineage.graph import status
from meltano_lineage.report import render
from tests.pipelines.test_failed_loads import MASK
from tests.report import warehouse
from tests.report.warehouse import ERROR, LOAD, START, SUPPORT, pipeline, run
from tests.support.loads import Loads

pytestmark = pytest.mark.browser

TICKETS = ([warehouse.tickets], [warehouse.raw_tickets])


def test_a_tap_that_fails_at_its_start_links_to_what_it_leaves(open_graph, graph_of):
    graph = graph_of([*warehouse.events(), *pipeline(LOAD, day=3, error=ERROR)])
    reader = open_graph(graph)
    found = {name.name: each.state for name, each in status(graph).items() if each.state != "ok"}
    assert reader.states == found
    failed = {"dw.raw.customers", "dw.raw.orders", "dw.raw.tickets"}
    assert set(reader.attributes(".head:has(.failed)")) == failed
    assert set(reader.attributes("#panel [data-state=failed] a")) == failed
    reader.click('#panel [data-state=stale] [title="dw.marts.fct_orders"]')
    assert reader.texts("#state .state") == ["stale"]
    assert reader.texts("#state .problem strong") == [LOAD]
    assert "load" in reader.texts("#state > p")[0]


def test_a_dashboard_has_a_state_and_no_loads(open_graph, graph_of):
    reader = open_graph(graph_of([*warehouse.events(), *pipeline(LOAD, day=3, error=ERROR)]))
    reader.click('#panel [data-state=stale] [title="Sales"]')
    assert (reader.texts("#state .state"), reader.texts("#state > p")) == (["stale"], [])


def test_a_table_that_was_never_loaded_is_marked_too(open_graph, graph_of):
    reader = open_graph(graph_of(run("load", *TICKETS, error=ERROR)))
    assert reader.states == {"dw.raw.tickets": "failed"}


def test_a_pipelines_name_finds_it_and_its_tables(reader):
    reader.page.fill("#search", "tap-zendesk")
    assert reader.texts("#results strong") == [SUPPORT, "tickets"]
    reader.press("Enter")
    assert reader.texts("#history .run .what") == [SUPPORT] * 3
    assert reader.attributes("#tables a") == ["dw.raw.tickets"]
    reader.click("#runs-tab")
    assert len(reader.texts("#history .run")) == 9


def test_jobs_of_one_name_are_told_apart_by_namespace(open_graph, graph_of):
    def within(namespace, events):
        return [each | {"job": each["job"] | {"namespace": namespace}} for each in events]

    events = within("eu", run("load", error=ERROR)) + within("us", run("load", day=1))
    reader = open_graph(graph_of(events))
    assert reader.texts("#health a") == ["1 failing"]
    assert reader.texts("#panel .problem .namespace") == ["eu"]
    reader.press("r")
    assert reader.texts(".run .namespace") == ["us", "eu"]


@pytest.mark.parametrize(("stopped", "badge"), [(True, "1 may be dead"), (False, "1 unfinished")])
def test_a_run_with_no_end_is_never_under_a_green_badge(open_graph, graph_of, stopped, badge):
    [start, _] = run(LOAD, day=1, kind="PIPELINE", block={"heartbeatStopped": stopped})
    reader = open_graph(graph_of([*pipeline(LOAD), start]))
    assert badge in reader.texts("#health a")
    assert reader.texts("#health .success") == []


def test_a_week_later_in_another_zone(open_file, graph_of, tmp_path):
    path = tmp_path / "lineage.html"
    path.write_text(render(graph_of(warehouse.events()), now=START, recent=20), "utf-8")
    reader = open_file(path, timezone_id="Asia/Tokyo")
    reader.page.clock.set_fixed_time(START + timedelta(days=7, hours=1))
    reader.press("r")
    assert reader.texts("#written") == ["Written 7 days ago 2 Mar 2026, 15:00:00 GMT+9"]
    assert reader.texts("#coverage") == [
        "These totals cover the 9 runs below, from 2 Mar 2026, 15:00:00 GMT+9: "
        "each job's last 20, and older ones that the graph rests on."
    ]


def test_a_gap_shows_code_as_code(open_graph, graph_of):
    gap = {"reason": "`<b>x</b>` is odd.", "fix": "Set `sql`, or a lone ` mark."}
    reader = open_graph(graph_of(run("load", *TICKETS, gaps=[gap])))
    assert reader.texts("#panel .gap code") == ["<b>x</b>", "sql"]
    assert "Set sql, or a lone ` mark." in reader.texts("#panel .gap p")


def test_the_keys_scroll_the_runs(open_graph, graph_of):
    reader = open_graph(graph_of(each for day in range(40) for each in run("load", day=day)))
    reader.press("r", "PageDown")
    reader.page.wait_for_function("() => document.getElementById('history').scrollTop > 100")
    assert reader.page.locator("#history").evaluate("view => view.scrollTop") > 100


def test_a_plan_claims_no_run(open_file, graph_of, tmp_path):
    path = tmp_path / "lineage.html"
    path.write_text(render(graph_of(pipeline(LOAD)), planned=True), "utf-8")
    reader = open_file(path)
    assert reader.texts("#health a") == ["Planned, not run"]
    reader.press("r")
    assert reader.texts(".run") == []


def test_a_failure_tells_equal_names_apart_or_says_that_it_knows_none(open_graph, graph_of):
    tables = [warehouse.dataset(f"db://{at}", "raw.orders", {}) for at in ("eu", "us")]
    events = run("load", [], tables, error=ERROR) + run("other", error=ERROR)
    reader = open_graph(graph_of(events))
    assert reader.texts("#panel .affected a") == ["db://eu · raw orders", "db://us · raw orders"]
    assert reader.texts("#panel .problem p").count("Its tables are not known.") == 1


@pytest.mark.parametrize(("failed", "locks"), [(MASK, 1), ({}, 0)])
def test_a_column_has_no_lock_if_a_failed_run_lacked_its_mask(open_file, tmp_path, failed, locks):
    shop = Loads.create(tmp_path)
    shop.run(**MASK)
    shop.run(success=False, **failed)
    shop.cli("report")
    reader = open_file(tmp_path / "lineage.html")
    reader.click('#panel [data-state=failed] [title="dw.raw.customers"]')
    assert len(reader.attributes(".row:has(.lock)")) == locks
