"""The recorder keeps where a plugin's variables send boto3."""

import pytest

from tests.support.meltano import MeltanoProject

pytestmark = pytest.mark.meltano


def test_an_endpoint_is_recorded_without_its_credentials(tmp_path):
    tap = {"name": "tap-none", "namespace": "tap_none", "executable": "/bin/true"}
    target = {"name": "target-none", "namespace": "target_none", "executable": "/bin/true"}
    target["env"] = {"AWS_ENDPOINT_URL": "http://me:CANARY@store:9000/"}
    plugins = {"extractors": [tap], "loaders": [target]}
    project = MeltanoProject.create(tmp_path / "project", plugins=plugins)

    project.meltano("run", "tap-none", "target-none")

    log = (project.root / "logs/meltano.jsonl").read_text()
    assert log.replace(" ", "").count('"AWS_ENDPOINT_URL":"store:9000"') == 1
    assert "CANARY" not in log
