"""Several accounts of one API, as real Meltano runs them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.meltano import (
    MeltanoProject,
    completed_streams,
    connector,
    field_names,
    lineage_utility,
    script,
)
from tests.support.recordings import cli, parse_events

pytestmark = pytest.mark.meltano

USERS = {
    ("/crm/v1/users", "CANARY-eu"): {"id": 1, "email": "eu@example.com"},
    ("/crm/v1/users", "CANARY-us"): {"id": 2, "phone": "555"},
    ("/erp/v2/users", "CANARY-eu"): {"id": 3, "salary": 10},
}
PLUGINS = {"tap-eu": ("crm/v1", "EU"), "tap-us": ("crm/v1", "US"), "tap-erp": ("erp/v2", "EU")}


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        user = USERS[self.path.partition("?")[0], self.headers["X-Key"]]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([user]).encode())


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def heir(name, url, key):
    config = {"api_url": url, "headers": {"X-Key": f"${key}_KEY"}}
    return {"name": name, "inherit_from": "tap-rest-api-msdk", "config": config}


def jsonl(folder):
    config = {"destination_path": folder, "do_timestamp_file": False}
    return connector("target-jsonl", "target-jsonl==0.1.4", variant="andyh1203", config=config)


def sources(events):
    """The source of each folder that was loaded."""
    ends = (end for event in events for end in completed_streams([event]).values())
    return {end["outputs"][0]["name"].split("/")[-2]: end["inputs"][0] for end in ends}


def test_each_account_is_a_dataset_in_the_run_and_in_the_plan(api, tmp_path):
    tap = connector(
        "tap-rest-api-msdk",
        "tap-rest-api-msdk==1.4.2",
        "setuptools<80",
        capabilities=["catalog", "discover"],
        config={"streams": [{"name": "users", "path": "/users", "primary_keys": ["id"]}]},
    )
    loader = jsonl("out/${MELTANO_EXTRACTOR_NAME}")
    heirs = [heir(name, f"{api}/{path}", key) for name, (path, key) in PLUGINS.items()]
    plugins = {"extractors": [tap, *heirs], "loaders": [loader], "utilities": [lineage_utility()]}
    project = MeltanoProject.create(tmp_path, plugins=plugins)
    (tmp_path / ".env").write_text("EU_KEY=CANARY-eu\nUS_KEY=CANARY-us\n")
    project.meltano("run", *(block for name in PLUGINS for block in (name, "target-jsonl")))

    events = parse_events(cli("--format", "events", cwd=tmp_path).stdout)
    ran = sources(events)
    for name, (path, _) in PLUGINS.items():
        row = json.loads((tmp_path / "out" / name / "users.jsonl").read_text())
        assert ran[name]["namespace"] == f"{api}/{path}/dev.{name}"
        assert field_names(ran[name]) == row.keys()

    cli("snapshot", cwd=tmp_path)
    (tmp_path / ".env").unlink()
    cli("plan", "-o", "planned.jsonl", cwd=tmp_path)
    planned = sources(parse_events((tmp_path / "planned.jsonl").read_text()))
    assert {n: s["namespace"] for n, s in planned.items()} == {
        n: s["namespace"] for n, s in ran.items()
    }
    kept = [*tmp_path.glob(".meltano/lineage/*"), *tmp_path.glob("lineage/**/*.*")]
    assert not any(b"CANARY" in file.read_bytes() for file in kept)
    assert "CANARY" not in json.dumps(events) + (tmp_path / "logs" / "meltano.jsonl").read_text()


SHOP_TAP = """
schema = {"type": "object", "properties": {"email": {"type": "string"}}}
if "--discover" in sys.argv:
    stream = {"tap_stream_id": "users", "stream": "users", "schema": schema}
    print(json.dumps({"streams": [stream]}))
else:
    print(json.dumps({"type": "SCHEMA", "stream": "users", "schema": schema, "key_properties": []}))
    print(json.dumps({"type": "RECORD", "stream": "users", "record": {"email": "a@example.com"}}))
    metric = {"metric": "record_count", "value": 1, "tags": {"endpoint": "users"}}
    print("INFO METRIC:", json.dumps(metric), file=sys.stderr)
"""


def test_one_plugin_follows_the_account_that_a_variable_names(tmp_path):
    tap = script(tmp_path, "tap-shopify", SHOP_TAP) | {
        "capabilities": ["catalog", "discover"],
        "config": {"airbyte_config": {"shop": "$SHOP", "credentials": {"api_password": "CANARY"}}},
    }
    plugins = {"extractors": [tap], "loaders": [jsonl("out/$SHOP")]}
    project = MeltanoProject.create(tmp_path, plugins=plugins)
    for shop in ("eu", "us"):
        project.meltano("run", "tap-shopify", "target-jsonl", env={"SHOP": shop})
    events = cli("--format", "events", cwd=tmp_path).stdout
    found = {folder: each["namespace"] for folder, each in sources(parse_events(events)).items()}
    assert found == {"eu": "shopify://eu", "us": "shopify://us"}
    assert "CANARY" not in events + (tmp_path / "logs" / "meltano.jsonl").read_text()

    # The first shop's file is left behind, and still holds what a label without the account is on.
    (tmp_path / "events.jsonl").write_text(events)
    rules = {
        "LINEAGE_LABELS": '[{"dataset": "shopify/users", "labels": {"pii": true}}]',
        "LINEAGE_POLICIES": '[{"name": "no-pii", "label": "pii", "never_in": ["*/out/eu/*"]}]',
    }
    for arguments in ([], ["--load", "events.jsonl"]):
        assert "reaches" in cli("audit", *arguments, cwd=tmp_path, env=rules, status=1).stdout

    cli("snapshot", cwd=tmp_path, env={"SHOP": "us"})
    cli("plan", "-o", "planned.jsonl", cwd=tmp_path)
    planned = sources(parse_events((tmp_path / "planned.jsonl").read_text()))
    assert planned["us"]["namespace"] == "shopify://us"


def test_a_pipeline_that_never_ran_is_planned_under_the_name_of_its_first_run(tmp_path):
    tap = script(tmp_path, "tap-hubspot", SHOP_TAP) | {"capabilities": ["catalog", "discover"]}
    project = MeltanoProject.create(
        tmp_path,
        environments=[{"name": "dev", "state_id_suffix": "${REGION}"}],
        jobs=[{"name": "load", "tasks": ["tap-hubspot target-jsonl"]}],
        plugins={"extractors": [tap], "loaders": [jsonl("out/crm")]},
    )
    (tmp_path / ".env").write_text("REGION=eu")
    project.meltano("select", "tap-hubspot", "--list")
    cli("snapshot", cwd=tmp_path)
    cli("plan", "-o", "planned.jsonl", cwd=tmp_path)
    project.meltano("run", "load")
    texts = (tmp_path / "planned.jsonl").read_text(), cli("--format", "events", cwd=tmp_path).stdout
    names = [sources(parse_events(text))["crm"]["namespace"] for text in texts]
    assert names == ["hubspot://dev.tap-hubspot.eu"] * 2
