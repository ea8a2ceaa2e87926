"""`--debug` says why, leaks nothing, and is not even imported when off."""

import sys

import pytest

from tests.support.environment import run
from tests.support.recordings import Recording


@pytest.fixture
def recording(tmp_path):
    return Recording.copy("v4-mapper", tmp_path)


def test_it_names_files_lines_rules_and_candidates(recording):
    recording.edit(
        lambda c: c.update(jobs=[{"name": "x", "tasks": "tap-postgres target-postgres"}])
    )
    with recording.log.open("a") as log:
        log.write("ROWDATA, and not JSON\n")
    last = len(recording.log.read_text().splitlines())

    said = recording.cli("--debug").stderr

    assert f"event='file read' file='{recording.root}/meltano.yml'" in said
    assert f"event='log read' file='{recording.log}' from_line=1" in said
    assert f"event='line skipped' file='{recording.log}' line={last} why=" in said
    assert "evidence='the config of target-postgres under the rule target-postgres--" in said
    assert "event='candidate rejected' mappings=[] why='other mappers logged'" in said


@pytest.mark.parametrize("case", ["v4-mapper", "v4-failures", "v4-debug", "v4-pipelinewise"])
@pytest.mark.parametrize("arguments", [("--debug", "list"), ("list", "--debug")])
def test_it_leaks_nothing(case, arguments, tmp_path):
    said = Recording.copy(case, tmp_path).cli(*arguments).stderr
    assert "event='run ended'" in said
    assert "CANARY" not in said
    assert "ROWDATA" not in said


def test_it_names_the_files_of_commands_that_need_no_project(recording):
    sql = recording.root / "copy.sql"
    sql.write_text("create table b as select 'CANARY' as x, y from a")
    events = recording.root / "events.json"
    url = f"file://{sql}"

    said = recording.cli("sql", "--debug", "--dialect", "postgres", "--outfile", str(events), url)
    assert f"event='file read' file='{url}'" in said.stderr
    assert "CANARY" not in said.stderr

    said = recording.cli("list", "--debug", "--load", str(events))
    assert f"event='file read' file='{events}'" in said.stderr


def test_without_the_option_structlog_is_not_imported(recording):
    done = run(sys.executable, "-X", "importtime", "-m", "meltano_lineage", cwd=recording.root)
    assert "meltano_lineage.core.debug" in done.stderr
    assert "structlog" not in done.stderr
