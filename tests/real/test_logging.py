"""What `initialize` writes, in real Meltano: it changes nothing, and stops nothing."""

import json
import re
import shutil
import sys

import pytest

from meltano_lineage.project import Project
from meltano_lineage.project.initialize import initialize_logging
from meltano_lineage.recorder.records import EVENT
from tests.support.environment import CHECKOUT
from tests.support.meltano import (
    BIN,
    INSTALLED_RECORDER,
    LOADER,
    ON_TERMINAL,
    MeltanoProject,
    connector,
    meltano_of,
    read_yaml,
    script,
)

pytestmark = pytest.mark.meltano

PIPELINE = ("run", "tap-a", "target-a")
MASK = {"email": "md5('SALT' + email)", "copy": "email", "__filter__": "email != 'SALT'"}
# Times, ids and durations.
VARYING = re.compile(r"[\da-f]{8}-[\da-f-]{27}|\d[\d.:TZ+ -]*")


@pytest.fixture(params=["3.4.2", "3.9.5", None], ids=["3.4", "3.9", "4"])
def meltano(request):
    return meltano_of(request.param)


@pytest.fixture
def project(tmp_path):
    """With the recorder installed, and no logging config."""
    project = MeltanoProject.create(root := tmp_path / "shop")
    (root / "logging.yaml").unlink()
    (root / "people.jsonl").write_text('{"id": 1, "email": "ROWDATA"}\n')
    demo = read_yaml(CHECKOUT / "meltano.yml")["plugins"]["extractors"][0]
    config = {"path": "people.jsonl", "stream_name": "people", "primary_keys": ["id"]}
    mapper = {
        "name": "meltano-map-transformer",
        "namespace": "mapper",
        "executable": str(BIN / "meltano-map-transform"),
        "mappings": [{"name": "mask", "config": {"stream_maps": {"people": MASK}}}],
    }
    utility = {"name": "lineage", "namespace": "lineage", "executable": "meltano-lineage"}
    plugins = {
        "extractors": [
            script(root, "tap-a", "print('from the tap', file=sys.stderr)"),
            connector("tap-jsonl", *demo["pip_url"].split(), config=config),
        ],
        "mappers": [mapper],
        "loaders": [script(root, "target-a", "sys.stdin.read()")],
        "utilities": [utility | {"pip_url": "."}],
    }
    project.write(project.read() | {"plugins": plugins, "project_id": "shop"})
    shutil.copytree(CHECKOUT / "meltano_lineage", root / INSTALLED_RECORDER / "meltano_lineage")
    shutil.copy(LOADER, root / INSTALLED_RECORDER)
    return project


def log_of(project):
    return project.root / "logs" / "meltano.jsonl"


def test_the_console_is_as_it_was(project, meltano):
    def consoles():
        shipped = {"MELTANO_CLI_LOG_FORMAT": "json", "MELTANO_CLI_LOG_LEVEL": "warning"}
        on_terminal = (sys.executable, "-c", ON_TERMINAL, meltano, "--log-level=debug")
        shown = (
            project.run(*on_terminal, "job", "list").stdout,
            project.run(meltano, "run", "tap-a", "absent", env=shipped, check=False).stderr,
        )
        return [VARYING.sub("0", text).splitlines() for text in shown]

    project.run(meltano, "job", "list")  # The first command makes the system database.
    coloured, shipped = consoles()
    initialize_logging(Project(project.root, {}))

    for now, before in zip(consoles(), (coloured, shipped), strict=True):
        assert now == before
    assert any("\x1b[" in line and "debug" in line for line in coloured)
    assert not any("is active" in line for line in shipped)
    assert "is active" in log_of(project).read_text()


def test_at_debug_from_another_folder_the_log_has_the_run_and_no_record(project, meltano):
    initialize_logging(Project(project.root, {}))
    shutil.rmtree(project.root / "logs")
    (elsewhere := project.root / "elsewhere").mkdir()

    shown = MeltanoProject(elsewhere).run(
        *(meltano, "--log-level=debug", "run", "tap-jsonl", "mask", "target-a"),
        env={
            "MELTANO_CLI_LOG_CONFIG": str(project.root / "logging.yaml"),
            "TAP_JSONL_PATH": str(project.root / "people.jsonl"),
        },
    )

    log = log_of(project).read_text()
    assert ("ROWDATA" in shown.stderr, "ROWDATA" in log, "SALT" in log) == (True, False, False)
    texts = [json.loads(line)["event"] for line in log.splitlines()]
    assert texts.count(EVENT) == 3
    assert all(any(part in text for text in texts) for part in ('"SCHEMA"', "record_count"))
    assert log_of(project).stat().st_mode & 0o007 == 0
    assert not (elsewhere / "logs").exists()


def test_a_missing_broken_or_older_recorder_stops_nothing(project, meltano):
    """Meltano 4 has the checkout on its path here, so that is put behind the installed folder."""

    def run(place=project, **variables):
        env = {"PYTHONPATH": str(folder), **variables}
        shown = place.run(meltano, *PIPELINE, env=env).stderr
        assert "from the tap" in shown
        assert not re.search("Traceback|Error", shown)

    initialize_logging(Project(project.root, {}))
    folder = project.root / INSTALLED_RECORDER
    recorder = folder / "meltano_lineage" / "recorder"

    # One that a later Meltano has outgrown still gives the log its place.
    (recorder / "pipelines.py").write_text("def starting(invocation): invocation.invoker.gone")
    (recorder / "console.py").write_text("def restore_default(config): pass")
    run()
    (recorder / "hook.py").write_text("not Python")
    run()
    log = log_of(project).read_text()
    assert (log.count("from the tap"), EVENT in log) == (2, False)

    shutil.rmtree(folder)  # As in 0.1.0, and in a clone before `meltano install`.
    (elsewhere := project.root / "elsewhere").mkdir()
    run(MeltanoProject(elsewhere), MELTANO_CLI_LOG_CONFIG=str(project.root / "logging.yaml"))
