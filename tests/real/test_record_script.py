"""scripts/record.py, with real Meltano."""

import json
import sys

import pytest

from tests.support.environment import CHECKOUT
from tests.support.events import columns, pipelines
from tests.support.meltano import MeltanoProject
from tests.support.recordings import Recording

pytestmark = pytest.mark.meltano

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}
CATALOG = {"streams": [{"tap_stream_id": "orders", "stream": "orders", "schema": SCHEMA}]}
METRIC = {"type": "counter", "metric": "record_count", "value": 3, "tags": {"stream": "orders"}}
TAP = f"""#!/bin/sh
case "$*" in *--discover*) echo '{json.dumps(CATALOG)}'; exit;; esac
tr -d '\\n' <"$2" >&2
echo " $PWD $HOME postgres://app:PRIVATE-in-url@db/shop" >&2
echo 'INFO METRIC: {json.dumps(METRIC)}' >&2
"""


@pytest.fixture
def project(tmp_path):
    """A tap that logs its whole config."""
    for name, script in {"tap-shop": TAP, "target-sink": "#!/bin/sh\ncat >/dev/null\n"}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    tap, target = (
        {"name": name, "namespace": name.replace("-", "_"), "executable": str(tmp_path / name)}
        for name in ("tap-shop", "target-sink")
    )
    tap["capabilities"] = ["catalog", "discover"]
    tap["settings"] = [{"name": "pin", "sensitive": True}, {"name": "login", "sensitive": True}]
    tap["config"] = {"pin": "PRIVATE \"é' \\", "auth": {"token": "PRIVATE-nested"}}
    plugins = {"extractors": [tap], "loaders": [target]}
    project = MeltanoProject.create(tmp_path / "project", plugins=plugins)
    (project.root / ".env").write_text("TAP_SHOP_LOGIN=PRIVATE-login\nOTHER=PRIVATE\nREGION=eu\n")
    return project


def record(project, *arguments, **options):
    script, into = CHECKOUT / "scripts" / "record.py", project.root.parent
    command = (script, "case", project.root, *arguments, "--about", "A test", "--into", into)
    return project.run(sys.executable, *command, **options)


def test_a_recording_has_its_own_runs_and_no_secret_or_path_of_the_machine(project, tmp_path):
    (project.root / "logs/meltano.jsonl").write_text('{"event": "PRIVATE, of an earlier run"}\n')

    record(project, "run tap-shop target-sink", "run nothing", "--keep", "REGION")

    case = Recording(tmp_path / "case")
    everything = "".join(path.read_text() for path in case.root.rglob("*") if path.is_file())
    assert [text for text in ("PRIVATE", tmp_path, CHECKOUT) if str(text) in everything] == []
    assert case.log.read_text().count("CANARY") == 4
    assert (case.root / ".env").read_text() == 'TAP_SHOP_LOGIN="CANARY"\nREGION="eu"\n'
    assert [command["exit_code"] for command in case.truth["commands"]] == [0, 1]
    [(end, streams)] = pipelines(case.events())
    assert (end["eventType"], columns(streams["orders"]["inputs"][0])) == ("COMPLETE", ["id"])
    assert "exists" in record(project, "run nothing", check=False).stderr


def test_a_secret_too_short_to_replace_is_refused_before_anything_runs(project, tmp_path):
    (project.root / ".env").write_text("TAP_SHOP_LOGIN=shop\n")
    assert "`login`" in record(project, "run tap-shop target-sink", check=False).stderr
    assert not (tmp_path / "case").exists()
    assert not (project.root / "logs/meltano.jsonl").exists()
