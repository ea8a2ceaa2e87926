"""Where events go, and that a key goes nowhere else."""

import base64
import json
import os

import pytest
from openlineage.client import OpenLineageClient

from meltano_lineage.events.envelope import present, run_event
from meltano_lineage.events.facets import job_type
from meltano_lineage.publish import open_destinations
from meltano_lineage.publish.transports import as_client_event
from meltano_lineage.settings import Settings
from tests.support.receiver import receiving
from tests.support.recordings import parse_events

RUN = {"runId": "01a2d000-0000-7000-8000-000000000001", "facets": {}}
JOB = {"namespace": "meltano", "name": "job", "facets": {"jobType": job_type("MELTANO", "STREAM")}}


def configure(shop, transport, **sections):
    (shop.root / "openlineage.yml").write_text(json.dumps({"transport": transport, **sections}))


def keys_seen(server):
    return {request.headers.get("Authorization") for request in server.requests}


def test_the_default_is_marquez_on_this_machine(shop):
    with open_destinations(Settings(), {}, shop.root) as [destination]:
        assert destination.name == "http://localhost:5000/api/v1/lineage"


@pytest.mark.parametrize(
    ("given", "posted"),
    [
        ("", "/api/v1/lineage"),
        ("/", "/api/v1/lineage"),
        ("/api/v1/lineage", "/api/v1/lineage"),
        ("/openapi/openlineage/api/v1/lineage", "/openapi/openlineage/api/v1/lineage"),
        ("/ingest/?token=CANARY", "/ingest/?token=CANARY"),
    ],
)
def test_urls(shop, server, given, posted):
    done = shop.cli("--publish", "--url", server.url + given)
    assert {request.path for request in server.requests} == {posted}
    assert b"CANARY" not in shop.stored_bytes() + done.stderr.encode()


def post_by_variables(variables, root):
    event = run_event("START", "2026-01-01T00:00:00+00:00", RUN, JOB, [], [])
    with open_destinations(Settings(), variables, root) as [destination]:
        destination.send(event, patience=1)
    return event


@pytest.mark.parametrize("endpoint", [None, "", "events", "/v2/events"])
@pytest.mark.parametrize("path", ["", "/", "/openapi/openlineage/", "/openapi/openlineage"])
def test_openlineage_url_posts_where_the_client_does(server, tmp_path, monkeypatch, path, endpoint):
    variables = present(OPENLINEAGE_URL=server.url + path, OPENLINEAGE_ENDPOINT=endpoint)
    event = post_by_variables(variables, tmp_path)
    monkeypatch.setattr(os, "environ", variables)  # The client adds variables of its own.
    client = OpenLineageClient()
    client.emit(as_client_event(event))
    client.close()
    ours, theirs = (request.path for request in server.requests)
    assert ours == theirs


@pytest.mark.parametrize("path", ["/api/v1/lineage", "/prefix/api/v1/lineage?tenant=a"])
def test_openlineage_url_may_be_the_whole_endpoint(server, tmp_path, path):
    post_by_variables({"OPENLINEAGE_URL": server.url + path}, tmp_path)
    assert [request.path for request in server.requests] == [path]


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://", "http://user:CANARY/x@:x"])
def test_a_url_that_is_none(shop, url):
    assert "CANARY" not in shop.cli("--publish", "--url", url, status=2).stderr


def test_publishing_options_need_publish(shop):
    assert "Add --publish" in shop.cli("--replay", status=2).stderr


@pytest.mark.parametrize("variable", ["LINEAGE_API_KEY", "MARQUEZ_API_KEY", "OPENLINEAGE_API_KEY"])
def test_the_key_is_sent_and_never_shown(shop, server, variable):
    (shop.root / ".env").write_text(f"{variable}=CANARY-key\n")
    server.answer = lambda event: (422, "Bad event from CANARY-key", {})
    done = shop.cli("--publish", "--url", server.url, status=1)
    assert keys_seen(server) == {"Bearer CANARY-key"}
    assert b"CANARY" not in shop.stored_bytes() + done.stderr.encode()


def test_a_password_in_the_url_is_sent_and_never_shown(shop, server):
    done = shop.cli("--publish", "--url", server.url.replace("//", "//me:CANARY%2Fpw@"))
    assert keys_seen(server) == {f"Basic {base64.b64encode(b'me:CANARY/pw').decode()}"}
    assert b"CANARY" not in shop.stored_bytes() + done.stderr.encode()


@pytest.mark.parametrize("source", ["file", "variables", "nested variables", "settings", "mixed"])
def test_a_key_stays_with_its_server(shop, server, source):
    auth = {"type": "api_key", "apiKey": "own-key"}
    env = {
        "variables": {"OPENLINEAGE_URL": server.url, "OPENLINEAGE_API_KEY": "own-key"},
        "mixed": {"OPENLINEAGE_URL": server.url, "MARQUEZ_API_KEY": "own-key"},
        "nested variables": {
            "OPENLINEAGE__TRANSPORT__TYPE": "http",
            "OPENLINEAGE__TRANSPORT__URL": server.url,
            "OPENLINEAGE__TRANSPORT__AUTH": json.dumps(auth),
        },
    }.get(source)
    if source == "file":
        configure(
            shop,
            {"type": "http", "url": server.url, "auth": auth, "custom_headers": {"X": "own-key"}},
        )
    elif source == "settings":
        shop.configure(url=server.url, api_key="own-key")
    with receiving() as other:
        shop.cli("--publish", "--url", other.url, env=env)
    assert len(other.accepted) == 32
    assert not any("own-key" in str(request.headers) for request in other.requests)
    shop.cli("--publish", env=env, cwd=shop.root / "logs")
    shop.cli("--publish", "--replay", "--url", server.url, env=env)
    assert (len(server.accepted), keys_seen(server)) == (64, {"Bearer own-key"})


def test_a_composite_delivers_to_each_member_separately(shop, server):
    file = {"type": "file", "log_file_path": str(shop.root / "sent.jsonl"), "append": True}
    http = {"type": "async_http", "url": f"{server.url}/api/v1/lineage", "compression": "gzip"}
    configure(shop, {"type": "composite", "transports": {"http": http, "file": file}})
    server.answer = lambda event: 503
    shop.cli("--publish", status=1)
    server.answer = lambda event: 201
    shop.cli("--publish")
    assert server.accepted == shop.events()
    written = parse_events((shop.root / "sent.jsonl").read_text())
    assert [(e["run"], e["job"]) for e in written] == [
        (e["run"], e["job"]) for e in server.accepted
    ]
    assert {request.path for request in server.requests} == {"/api/v1/lineage"}


def test_filters_and_transformers(shop, server):
    transformer = "openlineage.client.transport.transform.JobNamespaceReplaceTransformer"
    configure(
        shop,
        {
            "type": "transform",
            "transformer_class": transformer,
            "transformer_properties": {"new_job_namespace": "moved"},
            "transport": {"type": "http", "url": server.url},
        },
        filters=[{"type": "regex", "regex": ".*public-"}],
    )
    shop.cli("--publish")
    assert [event["job"]["namespace"] for event in server.accepted] == ["moved"] * 8


def test_the_console_transport_prints(shop):
    configure(shop, {"type": "console"})
    assert shop.events("--publish") == shop.events()


def test_switched_off_leaves_everything_pending(shop, server):
    done = shop.cli("--publish", "--url", server.url, env={"OPENLINEAGE_DISABLED": "true"})
    assert ("switched off" in done.stderr, server.requests) == (True, [])
    shop.cli("--publish", "--url", server.url)
    assert len(server.accepted) == 32


@pytest.mark.parametrize(
    "text",
    [
        "transport: {apiKey: CANARY",
        "transport: {type: nope, apiKey: CANARY}",
        "transport: {type: http}",
    ],
)
def test_a_broken_config_is_an_error_and_not_the_default(shop, text):
    (shop.root / "openlineage.yml").write_text(text)
    done = shop.cli("--publish", status=1)
    assert "CANARY" not in done.stderr
    assert "openlineage.yml" in done.stderr


def test_custom_headers_and_compression_are_sent(shop, server):
    options = {"custom_headers": {"X-Tenant": "shop"}, "compression": "gzip"}
    configure(shop, {"type": "http", "url": server.url, **options})
    shop.cli("--publish")
    expected = {"X-Tenant": "shop", "Content-Encoding": "gzip", "Content-Type": "application/json"}
    assert expected.items() <= server.requests[0].headers.items()


def test_the_debug_log_says_why_and_holds_no_secret(shop, server):
    server.answer = lambda event: (422, "Reason of the server", {}) if event["inputs"] else 201
    url = server.url.replace("//", "//me:CANARY@") + "/ingest?token=CANARY"
    said = shop.cli("--publish", "--debug", "--url", url, status=1).stderr
    log = "\n".join(line for line in said.splitlines() if line.startswith("event="))
    assert all(fact in log for fact in ("source='--url'", "status=422", "event set aside"))
    assert "CANARY" not in said
    assert "Reason of the server" not in log
