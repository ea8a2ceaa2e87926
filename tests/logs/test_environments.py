"""From the log to the events, for a run whose environment the log leaves in doubt."""

import json
import uuid

import pytest

from tests.support.recordings import cli, parse_events

PROJECT = """
environments:
- name: dev
- name: test
  config: {plugins: {loaders: [{name: target-jsonl, config: {destination_path: /data/base}}]}}
- name: prod
  config: {plugins: {loaders: [{name: target-jsonl, config: {destination_path: /data/prod}}]}}
plugins:
  extractors:
  - {name: tap-a, namespace: tap_a}
  loaders:
  - name: target-jsonl
    namespace: target_jsonl
    variant: andyh1203
    config: {destination_path: /data/base}
"""


@pytest.mark.parametrize(("other", "is_named"), [("test", True), ("prod", False)])
def test_a_dataset_is_named_only_if_the_possible_environments_agree(tmp_path, other, is_named):
    keys = {"run_id": str(uuid.UUID(int=1)), "state_id": "sync"}
    tap = {"stdio": "stderr", "cmd_type": "extractor", "name": "tap-a", **keys}
    lines = [
        {"event": "Environment 'dev' is active"},
        {"event": f"Environment '{other}' is active"},
        {"event": "Running extract & load...", "name": "meltano", **keys},
        {"event": "Beginning sync of 'users' in full_table mode", **tap},
        {"event": "Extract & load complete!", "name": "meltano", **keys},
    ]
    stamped = ({**line, "timestamp": "2024-05-06T07:08:09Z"} for line in lines)
    (tmp_path / "log").write_text("".join(json.dumps(line) + "\n" for line in stamped))
    (tmp_path / "meltano.yml").write_text(PROJECT)
    result = cli("--all-environments", "--log-file", "log", cwd=tmp_path)
    events = parse_events(result.stdout)
    (output,) = {dataset["name"] for event in events for dataset in event.get("outputs", [])}
    assert output.startswith("/data/") == is_named
