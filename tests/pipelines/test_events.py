"""What reaches a pipeline's events from its log and config, and what stays out."""

import json

import pytest

from tests.support.events import assert_marquez_keeps, edges, pipelines, rows_read
from tests.support.recordings import Recording, parse_events


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-sdk-incremental", tmp_path)


def relog(project, change):
    """Put the lines that `change` gives in the place of each line."""
    lines = [new for line in parse_events(project.log.read_text()) for new in change(line)]
    project.log.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def test_an_overridden_name_is_the_same_in_inputs_and_column_lineage(shop):
    shop.configure(datasets=[{"match": "*.public.customers", "namespace": "crm", "name": "people"}])
    event = pipelines(shop.events())[0][1]["public-customers"]
    assert [(each["namespace"], each["name"]) for each in event["inputs"]] == [("crm", "people")]
    assert edges(event["outputs"][0])
    assert_marquez_keeps(event)


def test_a_failures_locals_and_urls_stay_in_the_log(tmp_path):
    project = Recording.copy("v4-failures", tmp_path)
    message = "Cannot reach postgresql://app:MARKED@db/shop?token=MARKED"
    raised = {"type": "OperationalError", "message": message, "locals": {"password": "MARKED"}}

    def leak(line):
        if line.get("success") is False:
            line |= {"err": f"{line.get('err')} {message}", "exception": [{"frames": [raised]}]}
        said = [line | {"event": message, "plugin_exception": raised, "metric_info": None}]
        return [line, *said] if line.get("stdio") == "stderr" else [line]

    relog(project, leak)
    printed = project.cli().stdout + project.cli("--format", "table").stdout
    assert "OperationalError" in printed
    assert b"MARKED" not in printed.encode() + project.stored_bytes()


@pytest.mark.parametrize(
    "dress",
    [
        lambda metric: {"event": f"INFO METRIC: {metric!r}", "metric_info": None},
        lambda metric: {"event": f"INFO METRIC: {json.dumps(metric)}", "metric_info": None},
        lambda metric: {"event": "METRIC", "metric_info": metric},
    ],
    ids=["repr", "embedded", "structured"],
)
def test_counts_come_in_intervals_and_add_up(tmp_path, dress):
    project = Recording.copy("v4-mapper", tmp_path)
    counter = {"type": "counter", "metric": "record_count", "tags": {"stream": "public-refunds"}}

    def recount(line):
        metric = line.get("metric_info") or {}
        if (metric.get("metric"), line.get("name")) != ("record_count", "tap-postgres"):
            return [line]
        is_ours = metric["tags"]["stream"] == "public-refunds"
        return [line | dress(counter | {"value": n}) for n in (10, 5)] if is_ours else [line]

    relog(project, recount)
    assert rows_read(pipelines(project.events())[0][1]["public-refunds"]) == 15


def test_an_unknown_api_to_s3_has_dataset_edges(shop):
    def swap(config):
        [tap], [target] = (config["plugins"][kind] for kind in ("extractors", "loaders"))
        tap.update(pip_url="./our-api-tap", config={}, settings=[])
        target.update(pip_url="./our-s3-target", config={"bucket": "lake"}, settings=[])

    shop.edit(swap)
    streams = pipelines(shop.events())[0][1].values()
    assert [(len(event["inputs"]), len(event["outputs"])) for event in streams] == [(1, 1)] * 3
    assert len({event["outputs"][0]["name"] for event in streams}) == 3
