"""Where the page opens: groups of datasets, and what stands out."""

import json

import pytest

from tests.report import warehouse
from tests.report.warehouse import ERROR, copies, dataset, run
from tests.support.recordings import cli

pytestmark = pytest.mark.browser


def streams(count, schemas=1):
    """The first one fails."""
    for n in range(count):
        source = dataset("tap://shop", f"s{n}", {"id": "integer"})
        table = dataset("db://dw", f"raw{n % schemas}.t{n}", copies(source))
        yield from run(f"load{n}", [source], [table])
        if n == 0:
            yield from run("load0", [source], [table], day=1, error=ERROR)


def test_sixty_streams_open_on_groups_and_drill_down(open_graph, graph_of):
    reader = open_graph(graph_of(streams(60, schemas=2)))
    assert reader.cards == {"tap://shop", "db://dw/raw0", "db://dw/raw1"}
    assert reader.texts(".flow text") == ["30", "30"]
    assert reader.texts('[aria-label="db://dw/raw0"] .states .chip') == ["1 failed", "29 ok"]
    reader.select("db://dw/raw0")
    assert reader.place == {"system": "db://dw", "schema": "raw0"}
    assert reader.cards == {"tap://shop", "db://dw/raw0"}
    assert reader.texts(".chosen .foot") == ["14 more datasets in the details"]
    assert len(reader.attributes("#members a")) == 30
    reader.click(".chosen .row")
    assert reader.cards == {"s0", "raw0.t0"}


def test_many_schemas_open_on_systems_and_none_is_cut_silently(open_graph, graph_of):
    reader = open_graph(graph_of(streams(60, schemas=30)))
    assert reader.cards == {"tap://shop", "db://dw"}
    reader.select("db://dw")
    assert reader.texts("#notice") == ["24 of 31 groups are drawn. The details list them all."]
    assert len(reader.texts("#groups a")) == 30
    assert reader.overlapping_cards() == []
    reader.press("Escape")
    assert reader.place == {}


def test_the_most_used_tables_and_every_column_with_a_label(reader):
    assert reader.attributes("#most-used a") == ["dw.staging.stg_orders"]
    assert reader.texts("#labels summary .type") == ["3 columns", "4 columns"]
    reader.click("#labels summary")
    reader.page.wait_for_selector("#labels a")
    assert reader.attributes("#labels a") == [
        f"shop.public.customers.{name}" for name in ("email", "phone", "ssn")
    ]


@pytest.mark.parametrize(
    ("place", "section", "text"),
    [
        ("*.marts.*", "policies", "Reaches dw.marts.dim_customers.email_hash (masked)"),
        ("typo", "not-judged", "No dataset matches typo of the policy no-pii."),
    ],
)
def test_the_command_shows_what_the_audit_finds(open_file, tmp_path, place, section, text):
    (tmp_path / "events.json").write_text(json.dumps(list(warehouse.events())))
    policies = json.dumps([{"name": "no-pii", "label": "pii", "never_in": [place]}])
    cli("report", "--load", "events.json", cwd=tmp_path, env={"LINEAGE_POLICIES": policies})
    assert open_file(tmp_path / "lineage.html").texts(f"#{section} .problem strong") == [text]


@pytest.mark.parametrize("broken", ["plugins: [", "plugins: 3"])
def test_event_files_need_no_sound_project(open_file, tmp_path, broken):
    (tmp_path / "events.json").write_text(json.dumps(list(warehouse.events())))
    (tmp_path / "meltano.yml").write_text(broken)
    result = cli("report", "--load", "events.json", cwd=tmp_path)
    assert "The page has no policies." in result.stderr
    reader = open_file(tmp_path / "lineage.html")
    assert reader.texts("#not-judged strong") == ["The policies could not be read."]
