"""What the clouds' own commands export gives what the plain log gives."""

import codecs
import gzip
import json
import random

import pytest

from meltano_lineage.errors import SetupError
from meltano_lineage.logs import exports
from meltano_lineage.logs.reader import ReaderState
from tests.logs.test_wrapping import gist
from tests.support.environment import CHECKOUT
from tests.support.loads import Loads
from tests.support.logs import all_runs, log_of, read
from tests.support.wrappings import wrap

PLAIN = log_of("v4-failures")


def aws():
    events = map(json.loads, wrap(PLAIN.read_text(), "cloudwatch"))
    return json.dumps({"events": list(events), "searchedLogStreams": []}, indent=4)


def cloud_entries(lines_an_instant=1):
    return [
        {
            "insertId": str(number),
            "jsonPayload": json.loads(line),
            "timestamp": f"2027-01-02T13:33:00.{number // lines_an_instant:06}123Z",
        }
        for number, line in enumerate(PLAIN.read_text().splitlines())
    ]


def gcloud():
    return json.dumps(cloud_entries(lines_an_instant=5)[::-1], indent=2)


def sink():
    entries = cloud_entries()
    random.Random(1).shuffle(entries)
    return "".join(f"{json.dumps(entry)}\n" for entry in entries)


SAVED = {
    "clean": str.encode,
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "export.json"


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("export", [aws, gcloud, sink])
def test_an_export_gives_the_same_runs_once(export, saved, log):
    log.write_bytes(SAVED[saved](export()))
    state = ReaderState()
    runs, reader = read(log, state)
    assert gist(runs + reader.open_runs()) == gist(all_runs(PLAIN)) != []
    assert read(log, state)[0] == []


@pytest.mark.parametrize("export", [aws, sink])
def test_members_may_come_in_any_order(export, log):
    documents = [export()] if export is aws else export().splitlines()
    turned = (dict(reversed(json.loads(text).items())) for text in documents)
    log.write_text("".join(f"{json.dumps(document)}\n" for document in turned))
    assert gist(all_runs(log)) == gist(all_runs(PLAIN))


def test_cloud_logging_may_print_integers_as_floats(log):
    plain = CHECKOUT / "tests/formats/records-1/meltano.jsonl"
    entries = (
        json.loads(line, parse_int=float) for line in wrap(plain.read_text(), "cloud-logging")
    )
    log.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    records = [json.loads(text) for run in all_runs(log) for text in run.records]
    assert {repr(record["version"]) for record in records} == {"1"}
    assert records == [json.loads(text) for run in all_runs(plain) for text in run.records]


@pytest.mark.parametrize("text", ["[]\n", '{\n    "events": [],\n    "searchedLogStreams": []\n}'])
def test_an_empty_export_is_an_empty_log(text, log):
    log.write_text(text)
    runs, reader = read(log)
    assert (runs, reader.tally.foreign) == ([], [])


def test_an_export_that_is_cut_short_or_too_large_is_refused(log, monkeypatch):
    log.write_text(gcloud()[:-100])
    with pytest.raises(SetupError, match="cut short"):
        read(log)
    monkeypatch.setattr(exports, "MAX_EXPORT_BYTES", 1000)
    with pytest.raises(SetupError, match="an export of more than"):
        read(log)


def test_a_run_that_comes_late_into_an_export_is_stored_once(tmp_path):
    loads = Loads.create(tmp_path)
    for tap in ("tap-first", "tap-late", "tap-last"):
        loads.run(tap=tap)
    lines = loads.log.read_text().splitlines(keepends=True)
    third = len(lines) // 3
    loads.log.write_text("".join(lines[:third] + lines[-third:]))
    loads.cli()
    loads.log.write_text("".join(lines))
    assert "was read again" in loads.cli().stderr
    ends = [e["job"]["name"] for e in loads.events() if e["eventType"] == "COMPLETE"]
    assert len(set(ends)) == len(ends) == 9
