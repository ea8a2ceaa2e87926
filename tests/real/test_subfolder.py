"""`check` compares the log with the system database of real Meltano."""

import pytest

from tests.support.meltano import MeltanoProject, script
from tests.support.recordings import Recording

pytestmark = pytest.mark.meltano

CATALOG = {"streams": [{"tap_stream_id": "s", "schema": {"properties": {}}, "metadata": []}]}
TAP = f"print(json.dumps({CATALOG})) if '--discover' in sys.argv else print('hi', file=sys.stderr)"


def test_a_run_that_went_past_the_log_is_a_problem_until_the_next(tmp_path):
    project = MeltanoProject.create(tmp_path / "project")
    loads_nothing = {"capabilities": ["catalog", "discover"], "select": ["!*.*"]}
    plugins = {
        "extractors": [script(project.root, "tap-quiet", TAP) | loads_nothing],
        "loaders": [script(project.root, "target-quiet", "sys.stdin.read()")],
    }
    project.write(project.read() | {"plugins": plugins})
    lineage, pipeline = Recording(project.root), ("tap-quiet", "target-quiet")
    lineage.configure(connectors={"target-quiet": {"like": "target-jsonl--andyh1203"}})

    project.meltano("run", *pipeline)
    project.meltano("el", "--dry", *pipeline)
    assert "not in the log" not in lineage.cli("check").stdout

    (subfolder := project.root / "extract").mkdir()
    MeltanoProject(subfolder).meltano("run", *pipeline)
    said = " ".join(lineage.cli("check", status=1).stdout.split())
    assert "has a run of dev:tap-quiet-to-target-quiet" in said
    assert "--cwd" in said

    project.meltano("run", *pipeline)
    assert "not in the log" not in lineage.cli("check").stdout
