"""Runs, failures and gaps."""

import json

import pytest
import yaml

from tests.report import warehouse
from tests.report.warehouse import ERROR, GAP, LOAD, SUPPORT, run
from tests.support.recordings import Recording

pytestmark = pytest.mark.browser


def test_runs_are_listed_newest_first_with_their_streams(reader):
    reader.click("#runs-tab")
    assert reader.place == {"view": "runs"}
    assert reader.texts(".run .what") == ["dbt.build", SUPPORT, LOAD] * 3
    assert reader.texts(".run .result")[:3] == ["Completed", "Failed", "Completed"]
    assert reader.texts(".run .error") == [ERROR]
    latest = ".runs > .run:nth-of-type(3)"
    assert reader.texts(f"{latest} summary > *") == [
        LOAD,
        "Completed",
        "4 Mar 2026, 06:00:00 UTC",
        "1 min 35 s",
        "49,202",
        "49,202",
    ]
    reader.click(f"{latest} summary")
    assert reader.texts(f"{latest} .parts .what") == ["customers", "orders"]
    assert reader.texts(f"{latest} .parts .rowsWritten") == ["1,200", "48,002"]
    reader.click(f"{latest} .parts summary")
    reader.click(".outputs a")
    assert reader.attributes("#cards [aria-current]") == ["dw.raw.customers"]


def test_failures_and_gaps_show_as_the_page_opens(reader):
    assert reader.texts("#health a") == ["1 failing", "1 dataset affected", "1 gap"]
    assert reader.texts("#panel .problem strong") == [SUPPORT, GAP["reason"]]
    assert reader.texts("#panel .why") == [ERROR]
    assert GAP["fix"] in reader.texts("#panel .problem p")
    assert reader.attributes(".head:has(.failed)") == ["dw.raw.tickets"]
    assert reader.attributes(".head:has(.gap)") == ["Top customers"]


def test_a_later_success_clears_a_failure_and_a_gap(open_graph, graph_of):
    ends = ([warehouse.tickets], [warehouse.raw_tickets])
    events = [
        *run("load", *ends, gaps=[GAP]),
        *run("load", *ends, day=1, error=ERROR),
        *run("load", *ends, day=2, rows=0),
    ]
    reader = open_graph(graph_of(events))
    assert reader.texts("#health a") == ["Nothing failing"]
    reader.press("r")
    assert reader.texts(".run .result") == ["Completed", "Failed", "Completed"]
    assert reader.texts(".run .rowsWritten") == ["0", "", ""]


def test_a_page_with_no_datasets_still_tells_of_failures(open_graph, graph_of):
    reader = open_graph(graph_of(run("load", error=ERROR)))
    assert reader.texts("#notice")[0].startswith("No datasets yet.")
    assert reader.texts("#panel .problem pre") == [ERROR]
    reader.press("ArrowDown", "0", "r")
    assert reader.texts(".run .result") == ["Failed"]


def test_the_command_on_a_recorded_project(open_file, tmp_path):
    project = Recording.copy("v4-failures", tmp_path)
    project.cli("report")
    reader = open_file(project.root / "lineage.html")
    status = json.loads(project.cli("status", "--format", "json", status=1).stdout)
    troubled = {each["name"]: each["state"] for each in status["datasets"] if each["state"] != "ok"}
    assert troubled
    assert reader.states == troubled
    assert set(reader.texts("#panel .failure strong")) == {
        "dev.tap-postgres-to-target-jsonl",
        "dev.tap-shop-to-target-postgres",
    }


@pytest.mark.parametrize(
    ("recording", "task", "job"),
    [
        ("v4-failures", "tap-shop target-postgres", "dev.tap-shop-to-target-postgres"),
        ("v4-dbt", "dbt-postgres:run", "dev.dbt-postgres"),
    ],
)
def test_search_finds_what_one_of_meltanos_jobs_runs(open_file, tmp_path, recording, task, job):
    project = Recording.copy(recording, tmp_path)
    file = project.root / "meltano.yml"
    jobs = [{"name": "Nightly-Load", "tasks": [task]}]
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"jobs": jobs}))
    project.cli("report")
    reader = open_file(project.root / "lineage.html")
    reader.page.fill("#search", job)
    by_own_name = reader.texts("#results strong")
    assert by_own_name[0] == job
    reader.page.fill("#search", "nightly-load")
    assert reader.texts("#results strong") == by_own_name
