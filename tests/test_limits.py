"""Past a limit of docs/limits.md, input is refused with the reason, in little memory."""

import gzip
import json
import resource

import pytest

from meltano_lineage.logs import lineage_lines, output
from tests.support.events import pipelines
from tests.support.logs import read
from tests.support.recordings import Recording

pytestmark = pytest.mark.slow

MIB = 2**20
CATALOG = ".meltano/run/tap-postgres/tap.properties.json"
DEEP = "[" * 1_000_000 + "]" * 1_000_000


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-mapper", tmp_path)


def bomb(letter, mebibytes):
    return gzip.compress(letter * MIB) * mebibytes


def catalog(schema):
    return json.dumps({"streams": [{"stream": "s", "schema": schema}]})


def laughs(leaf, levels):
    rows = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(levels))
    return "\n".join([f"a0: &a0 {leaf}", *rows])


def fanned_out():
    wide = {"properties": {f"c{n}": {} for n in range(2000)}}
    uses = {f"c{n}": {"$ref": "#/wide"} for n in range(50_000)}
    return catalog({"wide": wide, "properties": uses})


FILES = {
    "larger than 4 MiB": ("meltano.yml", lambda: "a: 1\n" * MIB),
    "1,000,000 values": ("meltano.yml", lambda: laughs("x", 12)),
    "or 64 MiB": ("logging.yaml", lambda: laughs("x" * 10_000, 5)),
    "100 levels": ("meltano.yml", lambda: f"a: {DEEP}"),
    "is damaged": (CATALOG, lambda: catalog({"x": 0}).replace("0", DEEP)),
    "64 levels": (CATALOG, lambda: catalog(json.loads('{"items":' * 70 + "{}" + "}" * 70))),
    "100,000 columns": (CATALOG, lambda: catalog({"properties": dict.fromkeys(range(100_001))})),
    "500,000 properties": (CATALOG, fanned_out),
    "100,000 streams": (
        CATALOG,
        lambda: json.dumps({"streams": [{"stream": f"s{n}"} for n in range(100_001)]}),
    ),
}


@pytest.mark.parametrize("reason", FILES)
def test_a_project_file_past_a_limit(shop, reason):
    name, content = FILES[reason]
    (shop.root / name).write_text(content())
    done = shop.cli("check", status=1, preexec_fn=capped)
    assert reason in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: bomb(b"x", 2048), "larger than 256 MiB"),
        (lambda: bomb(b"\n", 2048), "blank lines"),
        (lambda: gzip.compress(DEEP.encode()), "not UTF-8 JSON"),
    ],
)
def test_an_event_file_past_a_limit(shop, content, reason):
    (shop.root / "events.gz").write_bytes(content())
    assert reason in shop.cli("list", "--load", "events.gz", status=1, preexec_fn=capped).stderr


def test_a_log_that_inflates_without_end_is_refused(shop):
    shop.log.with_suffix(".jsonl.1.gz").write_bytes(bomb(b"\n", 2048))
    assert "jsonl.1.gz inflates" in shop.cli(status=1, preexec_fn=capped).stderr


def test_log_lines_past_a_limit_are_skipped(shop):
    lines = shop.log.read_text().splitlines()
    at = next(n for n, line in enumerate(lines) if "METRIC" in line)
    said = (f"METRIC: {DEEP}", f'LINEAGE: {{"x": {DEEP}}}')
    lines[at:at] = [
        json.dumps(json.loads(lines[at]) | {"event": t, "metric_info": None}) for t in said
    ]
    rest = "\n".join(["", f'{{"x": {DEEP}}}', *lines, ""])
    shop.log.write_bytes(bomb(b"x", 1100) + gzip.compress(rest.encode()))
    done = shop.cli(preexec_fn=capped)
    assert "Skipped 4 damaged" in done.stderr
    assert pipelines(map(json.loads, done.stdout.splitlines()))[0][0]["eventType"] == "COMPLETE"


def test_streams_and_hops_past_the_limit_are_counted(shop, monkeypatch):
    monkeypatch.setattr(output, "MAX_STREAMS", 2)
    lines = shop.log.read_text().splitlines()
    at = next(n for n, line in enumerate(lines) if '"name": "meltano-map-transformer"' in line)
    count = {"type": "rows", "version": 1, "stream": "s", "output": "s", "read": 1, "written": 1}
    said = (f"LINEAGE: {json.dumps(count | {'position': n})}" for n in range(150))
    lines[at:at] = [json.dumps(json.loads(lines[at]) | {"event": text}) for text in said]
    shop.log.write_text("\n".join(lines))
    [run], reader = read(shop.log)
    assert (len(run.extracted), len(run.hops)) == (2, lineage_lines.MAX_HOPS)
    assert reader.tally.skipped > 50
