import json
from contextlib import ExitStack

import pytest

from meltano_lineage.graph import Graph
from meltano_lineage.report import render
from tests.report import warehouse
from tests.report.reader import Reader
from tests.support.browser import new_page, running_chromium


@pytest.fixture(scope="module")
def chromium():
    """For one module only: Playwright keeps an event loop running in this thread."""
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def open_file(chromium):
    """Opens a report. Afterwards, no page may have met an error or requested anything else."""
    faults = []

    def open_file(path, **options):
        page = pages.enter_context(new_page(chromium, **options))
        page.set_default_timeout(20_000)
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r))
        page.goto(path.as_uri())
        return Reader(page, faults)

    with ExitStack() as pages:
        yield open_file
    assert faults == []


@pytest.fixture
def graph_of(tmp_path):
    def graph_of(events):
        path = tmp_path / "events.json"
        path.write_text("".join(f"{json.dumps(event)}\n" for event in events))
        return Graph.load(path)

    return graph_of


@pytest.fixture
def open_graph(open_file, tmp_path):
    def open_graph(graph, **options):
        path = tmp_path / "lineage.html"
        path.write_bytes(render(graph).encode())
        return open_file(path, **options)

    return open_graph


@pytest.fixture
def reader(open_graph, graph_of):
    return open_graph(graph_of(warehouse.events()))
