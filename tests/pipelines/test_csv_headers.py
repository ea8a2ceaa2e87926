"""hotglue's target-csv has the columns of a stream's first record, and its file shows which."""

import json
import os
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.events import edges, pipelines
from tests.support.loads import Loads
from tests.support.recordings import RECORDINGS
from tests.support.repository import Repository

STARTED = datetime.now(timezone.utc).replace(microsecond=500) - timedelta(hours=1)
DURING, MINUTE = STARTED + timedelta(microseconds=2), timedelta(minutes=1)
ALL = ["id", "ssn", "town"]
RECORDED = [
    load
    for load in json.loads((RECORDINGS / "loads.json").read_text("utf-8"))
    if load["variant"] == "hotgluexyz"
]


@pytest.fixture
def loads(tmp_path):
    return Loads.create(tmp_path / "shop")


def write(loads, text, stream="public-customers", begun=DURING, ended=DURING):
    file = loads.root / f"{stream}-{begun.astimezone():%Y%m%dT%H%M%S}.csv"
    file.write_bytes(text.encode())
    os.utime(file, (ended.timestamp(),) * 2)
    return file


def run(loads, package="tap-hubspot", columns=ALL, settings=(), at=STARTED, **more):
    loads.run(
        tables={"customers": columns},
        tap=package,
        package=package,
        loader="target-csv",
        variant="hotgluexyz",
        settings={"destination_path": str(loads.root), **dict(settings)},
        at=at,
        **more,
    )


def traced(loads, *arguments, **options):
    """Log a run, and give its columns that have a source, and its gaps."""
    run(loads, *arguments, **options)
    return stored(loads)


def stored(loads):
    *_, (end, streams) = pipelines(loads.events())
    [stream] = streams.values()
    facets = (*end["run"]["facets"].values(), *stream["run"]["facets"].values())
    reasons = [gap["reason"] for facet in facets for gap in facet.get("gaps", ())]
    found = [name for name, sources in edges(stream["outputs"][0]).items() if sources]
    return found, [reason for reason in reasons if reason.startswith("target-csv")]


@pytest.mark.parametrize("package", ["tap-hubspot", "tap-crm", "tap-postgres"])
def test_a_property_that_the_header_lacks_has_no_edge(loads, package):
    file = write(loads, "id,town\r\n1,CANARY\r\n2,CANARY,Oslo\r\n")
    gap = "target-csv gave public-customers a header without ssn, from its first record."
    assert traced(loads, package) == (["id", "town"], [gap])
    file.unlink()
    assert stored(loads) == (["id", "town"], [gap])
    assert b"CANARY" not in loads.stored_bytes()


@pytest.mark.parametrize("load", RECORDED, ids=lambda load: load["case"])
@pytest.mark.parametrize(("package", "has_file"), [("tap-hubspot", True), ("tap-crm", False)])
def test_a_recorded_load_has_all_its_edges(loads, load, package, has_file):
    columns = load["result"]["columns"]
    if has_file:
        write(loads, ",".join(columns) + "\r\n")
    assert traced(loads, package, load["schema"]["properties"]) == (columns, [])


def test_the_header_is_read_as_the_loader_was_told_to_write_it(loads):
    write(loads, "id;'a;b'\r\n")
    settings = {"delimiter": ";", "quotechar": "'"}
    assert traced(loads, columns=["id", "a;b"], settings=settings) == (["id", "a;b"], [])


@pytest.mark.parametrize(
    "file",
    [
        {"begun": STARTED - MINUTE},
        {"begun": STARTED + MINUTE},
        {"ended": STARTED + MINUTE},
        {"stream": "public-orders"},
        {"text": "id,ssn,town"},
        {"text": "1,CANARY,Oslo\r\n"},
        {"text": 'id,ssn,town,"x\r\n'},
    ],
    ids=["earlier", "later", "changed since", "another's", "cut short", "a row", "open quote"],
)
def test_a_file_that_is_not_shown_to_be_the_runs_proves_nothing(loads, file):
    write(loads, **{"text": "id,ssn,town\r\n"} | file)
    columns, [gap] = traced(loads)
    assert columns == ["id"]
    assert "which may lack some" in gap
    assert b"CANARY" not in loads.stored_bytes()


@pytest.mark.parametrize(
    ("package", "metric", "columns"),
    [
        ("tap-postgres", "record_count", ALL),
        ("tap-github", "record_count", ["id"]),
        ("tap-crm", "http_request_count", ["id"]),
    ],
)
def test_without_the_file_an_api_has_only_its_keys(loads, package, metric, columns):
    found, gaps = traced(loads, package, metric=metric)
    assert (found, bool(gaps)) == (columns, columns != ALL)


def test_a_name_that_is_not_declared_may_be_data_and_is_not_kept(loads):
    write(loads, "id,ssn,CANARY,town,CANARY-2\r\n")
    columns, [gap] = traced(loads)
    assert columns == ALL
    assert "names that are not declared" in gap
    assert b"CANARY" not in loads.stored_bytes()
    assert "***" not in loads.cli("list", "--columns").stdout


def test_a_mapped_stream_has_its_own_file_and_names(loads):
    write(loads, "id,town,hash\r\n", stream="people")
    maps = {"public-customers": {"__alias__": "people", "hash": "md5(ssn)", "ssn": None}}
    assert traced(loads, mapping={"stream_maps": maps}) == (["id", "town", "hash"], [])


def test_a_dropped_column_in_the_header_is_named(loads):
    write(loads, "id,ssn,town\r\n")
    _, [gap] = traced(loads, mapping={"stream_maps": {"public-customers": {"ssn": None}}})
    assert gap.startswith("target-csv wrote ssn to")


@pytest.mark.parametrize("read", [0, 1])
def test_a_header_tells_of_one_run_and_its_absence_is_no_change(loads, read):
    write(loads, "id,ssn,town\r\n", begun=DURING + read * MINUTE, ended=DURING + read * MINUTE)
    masked = {"stream_maps": {"public-customers": {"ssn": "md5(ssn)"}}}
    found = [traced(loads, at=STARTED + n * MINUTE, mapping=masked)[0] for n in (0, 1)]
    assert (found[read], found[1 - read]) == (ALL, ["id"])
    answer = json.loads(loads.cli("diff", "--format", "json").stdout)
    assert answer["changes"] == []
    assert "which may lack some" in answer["notes"][0]["reason"]


def test_a_plan_sees_a_mask_go_though_it_has_no_file(tmp_path):
    def to_csv(config):
        loader = {"name": "target-csv", "namespace": "csv", "variant": "hotgluexyz"}
        config["plugins"]["loaders"] = [loader]
        like = {"tap-postgres": {"like": "tap-mongodb--z3z1ma"}}
        config["plugins"]["utilities"][1]["config"] = {"connectors": like}
        config["jobs"][0]["tasks"] = ["tap-postgres mask target-csv"]

    project = Repository.create(tmp_path / "shop")
    project.edit(to_csv)
    project.snapshot()
    project.edit(lambda config: config["jobs"][0].update(tasks=["tap-postgres target-csv"]))
    assert "unmasked" in {kind for kind, _ in project.plan(status=1)[0]}
