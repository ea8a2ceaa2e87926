"""Damaged input gives a result or a clear error. LINEAGE_FUZZ_ROUNDS=20 searches further."""

import io
import json
import shutil
from contextlib import suppress
from random import Random

import pytest
from msgspec.structs import replace
from ruamel.yaml import YAML
from typer.testing import CliRunner

from meltano_lineage import protocol
from meltano_lineage.cli import app
from meltano_lineage.errors import LineageError
from meltano_lineage.graph import Graph, diff
from meltano_lineage.report import render
from meltano_lineage.singer.streammaps.analysis import analyse
from meltano_lineage.singer.streammaps.lineage import predict
from meltano_lineage.singer.streammaps.model import StreamMapError
from tests.support import mapping
from tests.support.damage import ROUNDS, damaged, damaged_lines
from tests.support.events import assert_marquez_keeps, pipelines
from tests.support.recordings import CASES, RECORDINGS, Recording, parse_events

pytestmark = pytest.mark.slow

MAPS = [json.loads(p.read_text("utf-8")) for p in sorted((RECORDINGS / "stream-maps").iterdir())]


def call(project, *arguments):
    """The command line, in this process for speed."""
    arguments = ["--project-dir", str(project.root), "--all-environments", *arguments]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def ask_everything(project):
    events = parse_events(call(project, "--format", "events"))
    for event in events:
        assert_marquez_keeps(event)
    call(project, "--format", "table")
    call(project, "check")
    graph = Graph.from_events(events)
    render(graph)
    diff(graph, graph)
    return events


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("case", CASES)
def test_damaged_log_lines_stop_no_later_run(case, seed, tmp_path):
    project, random = Recording.copy(case, tmp_path), Random(f"{case} {seed}")
    shutil.copy(RECORDINGS / "runs/v4-mapper/logging.yaml", project.root)
    lines = project.log.read_text().splitlines()
    project.log.write_text("\n".join(damaged_lines(lines, random, len(lines) // 3)) + "\n")
    ask_everything(project)
    later = (RECORDINGS / "runs/v4-mapper/logs/meltano.jsonl").read_text()
    with project.log.open("a") as log:
        log.write(later.replace('"timestamp": "2027', '"timestamp": "2028'))
    ends = [end for end, _ in pipelines(ask_everything(project))]
    assert any(end["eventTime"][:4] == "2028" and end["eventType"] == "COMPLETE" for end in ends)


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59.999999"])
@pytest.mark.parametrize("case", ["v4-dbt", "v2-concurrent-different", "v4-signals"])
def test_times_at_the_ends_of_the_calendar(case, time, tmp_path):
    project = Recording.copy(case, tmp_path)
    lines = parse_events(project.log.read_text())
    project.log.write_text("".join(json.dumps(line | {"timestamp": time}) + "\n" for line in lines))
    assert ask_everything(project)


def lineage_lines():
    columns = dict.fromkeys(["id", "name", "email"], {"type": "string"})  # noqa: RUF024
    maps = {"*": {"hash": "md5(email)", "email": None, "__filter__": "id"}}
    said = io.StringIO()
    protocol.log(protocol.MapperStarted(version=1), said)
    for stream in ("public-customers", "public-orders"):
        [line] = predict(analyse({"stream_maps": maps}), stream, columns)
        protocol.log(replace(line, position=1), said)
        count = {"stream": stream, "output": stream, "position": 1, "read": 2, "written": 1}
        protocol.log(protocol.RowCount(version=1, **count), said)
        place = {"namespace": "postgres://db:5432", "name": "a.b.c", "columns": {"id": "ID"}}
        protocol.log(protocol.StreamDataset(version=1, stream=stream, **place), said)
    return said.getvalue().splitlines()


@pytest.mark.parametrize("seed", range(10 * ROUNDS))
def test_damaged_lineage_lines_leave_the_run_whole(seed, tmp_path):
    project, random = Recording.copy("v4-mapper", tmp_path), Random(seed)
    lines = []
    for line in parse_events(project.log.read_text()):
        lines.append(line)
        if line.get("stdio") and random.random() < 0.2:
            lines += [line | {"event": damaged(text, random)} for text in lineage_lines()]
    project.log.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    results = [end["eventType"] for end, _ in pipelines(ask_everything(project))]
    assert results == ["COMPLETE"] * len(project.truth["runs"])


@pytest.mark.parametrize("seed", range(10 * ROUNDS))
def test_a_damaged_config_or_catalog_loses_no_run(seed, tmp_path):
    random = Random(seed)
    project = Recording.copy(random.choice(["v4-mapper", "v4-pipelinewise"]), tmp_path)
    expected = len(pipelines(parse_events(call(project))))
    shutil.rmtree(project.root / ".meltano/lineage")
    config = YAML(typ="safe").load(project.root / "meltano.yml")
    plugins = [plugin for entries in config["plugins"].values() for plugin in entries]
    for owner in [*plugins, *(m for plugin in plugins for m in plugin.get("mappings", ()))]:
        for key in sorted(owner.keys() & {"config", "select"}):
            if isinstance(changed := damaged(owner[key], random), type(owner[key])):
                owner[key] = changed
    YAML().dump(config, project.root / "meltano.yml")
    for path in sorted(project.root.rglob("tap.properties.json")):
        catalog = json.loads(path.read_text())
        for _ in range(3):
            catalog = damaged(catalog, random)
        path.write_text(json.dumps(catalog))
    assert len(pipelines(ask_everything(project))) == expected


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_events_make_a_graph_or_are_named(seed, tmp_path):
    random, path = Random(seed), tmp_path / "events.jsonl"
    events = parse_events(call(Recording.copy("v4-mapper", tmp_path)))
    whole, read = Graph.from_events(events), 0
    for _ in range(40):
        path.write_text("\n".join(damaged_lines(map(json.dumps, events), random, 4)))
        with suppress(LineageError):
            graph = Graph.load(str(path))
            render(graph)
            diff(whole, graph)
            read += 1
    assert read


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_stream_maps_are_analysed_or_refused(seed):
    random, columns = Random(seed), {"id": {"type": "integer"}, "rider": {"type": "string"}}
    for case in MAPS * 10:
        with suppress(StreamMapError):
            config = damaged(case["config"], random)
            maps = analyse(config if isinstance(config, dict) else {})
            for line in predict(maps, "trips", columns):
                assert set(line.dropped) <= set(columns)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_mapper_maps_damaged_input_or_refuses_it(seed):
    random = Random(seed)
    for case in MAPS * 10:
        config, lines = case["config"], case["input"]
        if config and random.random() < 0.3:
            config = damaged(config, random)
        else:
            lines = damaged_lines(lines, random, 2)
        with suppress(LineageError):
            mapped = mapping.run(config, *(line.encode() for line in lines))
            assert all(json.loads(line)["type"] is not None for line in mapped.output.splitlines())
