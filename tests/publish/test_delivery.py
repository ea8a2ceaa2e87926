"""Nothing lost, nothing doubled, whatever the server or the machine does."""

import json
import resource
import signal
import threading
import uuid

import pytest

from tests.support.environment import free_port
from tests.support.events import assert_valid, pipelines
from tests.support.publishing import eventually, publish, start
from tests.support.receiver import receiving
from tests.support.recordings import Recording


@pytest.mark.usefixtures("each_store")
def test_a_second_publish_sends_nothing_and_a_replay_sends_the_same(shop, server):
    done = publish(shop, server)
    assert (done.stdout, done.stderr) == (
        "",
        f"Published 32 events to {server.url}/api/v1/lineage.\n",
    )
    assert server.accepted == shop.events()
    assert "Nothing new" in publish(shop, server).stderr
    publish(shop, server, "--replay")
    assert server.accepted == shop.events() * 2


@pytest.mark.usefixtures("each_store")
def test_each_destination_has_its_own_deliveries(shop, server):
    publish(shop, server)
    with receiving() as other:
        publish(shop, other)
    assert other.accepted == server.accepted


@pytest.mark.parametrize(
    ("answer", "temporary", "message"),
    [
        (503, True, "503"),
        (500, True, "500"),
        ((429, "", {"Retry-After": "3600"}), True, "429"),
        (401, False, "api_key"),
        (404, False, "/api/v1/lineage answered 404"),
        ((302, "", {"Location": "/login?token=CANARY"}), False, "/login."),
        ((400, "<html>The plain HTTP request was sent to HTTPS port", {}), False, "a web page"),
        ((200, "<!DOCTYPE html><title>Marquez</title>", {}), False, "a web page"),
    ],
)
def test_a_failing_server_stops_delivery_and_the_rest_stays_pending(
    shop, server, answer, temporary, message
):
    server.answer = lambda event: 201 if len(server.accepted) < 11 else answer
    done = publish(shop, server, status=1)
    assert message in done.stderr
    assert "3 runs still pending" in done.stderr
    assert "CANARY" not in done.stderr
    assert len(server.requests) <= 11 + 7
    publish(shop, server, "--tolerate-outage", status=0 if temporary else 1)
    server.answer = lambda event: 201
    publish(shop, server)
    assert server.accepted == shop.events()


def test_a_passing_fault_is_retried(shop, server):
    server.answer = lambda event: {3: 502, 4: 500, 9: 429}.get(len(server.requests), 201)
    publish(shop, server)
    assert server.accepted == shop.events()


@pytest.mark.usefixtures("each_store")
def test_a_server_that_is_down_gets_everything_once_it_is_back(shop):
    port = free_port()
    assert (
        "cannot be reached" in shop.cli("--publish", "--url", f"127.0.0.1:{port}", status=1).stderr
    )
    with receiving(port) as server:
        publish(shop, server)
    assert server.accepted == shop.events()


def test_a_late_answer_is_not_retried_and_the_run_still_ends(shop, server):
    released = threading.Event()
    server.answer = lambda event: released.wait(60) and 201
    assert (
        "did not answer" in publish(shop, server, env={"LINEAGE_TIMEOUT": "0.2"}, status=1).stderr
    )
    assert len(server.requests) == 1
    released.set()
    publish(shop, server)
    assert [request.event for request in server.requests[1:]] == shop.events()


@pytest.mark.parametrize("moment", [0, 7, 8, 20])
@pytest.mark.slow
@pytest.mark.usefixtures("each_store")
def test_a_kill_repeats_only_the_event_in_flight(shop, server, moment):
    def kill(event):
        if len(server.accepted) == moment:
            victim.kill()
            victim.wait()
        return 201

    server.answer = kill
    victim = start(shop, server)
    eventually(lambda: len(server.accepted) > moment)
    publish(shop, server)
    events = shop.events()
    assert server.accepted == events[: moment + 1] + events[moment:]


@pytest.mark.slow
@pytest.mark.usefixtures("each_store")
def test_two_publishers_at_once(shop, server):
    publishers = [start(shop, server) for _ in range(3)]
    assert [publisher.wait(60) for publisher in publishers] == [0, 0, 0]
    assert server.accepted == shop.events()


@pytest.mark.parametrize("room", [0, 40_000, 150_000, 200_000])
@pytest.mark.slow
def test_a_full_disk_loses_nothing(shop, server, room):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "disk has room" in publish(shop, server, preexec_fn=fill_disk, status=1).stderr
    publish(shop, server)
    distinct = [e for n, e in enumerate(server.accepted) if e not in server.accepted[:n]]
    assert distinct == shop.events()
    assert len(server.accepted) <= len(distinct) + 1


@pytest.mark.usefixtures("each_store")
def test_a_log_that_rotates_between_publishes(shop, server):
    lines = shop.log.read_text().splitlines(keepends=True)
    shop.log.write_text("".join(lines[:50]))
    publish(shop, server)
    assert server.accepted[-1]["eventType"] == "START"
    shop.log.write_text("".join(lines[:80]))
    shop.log.rename(f"{shop.log}.1")
    shop.log.write_text("".join(lines[80:]))
    publish(shop, server)
    assert server.accepted == shop.events()
    assert len(server.accepted) == 32


@pytest.mark.usefixtures("each_store")
def test_retention_spares_what_is_pending(shop, server):
    shop.log.write_text(shop.log.read_text().replace('"2027-01-02T', '"2020-01-02T'))
    server.answer = lambda event: 401
    publish(shop, server, status=1)
    shop.log.write_text("")
    server.answer = lambda event: 201
    publish(shop, server)
    assert len(pipelines(server.accepted)) == 4
    assert len(pipelines(shop.events())) == 2


@pytest.mark.slow
def test_follow_publishes_as_the_log_grows_and_outlasts_an_outage(tmp_path, server):
    shop = Recording.copy("v4-failures", tmp_path)
    lines = shop.log.read_text().splitlines(keepends=True)
    begun = next(n for n, line in enumerate(lines) if "Running job" in line) + 1
    ended = next(n for n, line in enumerate(lines) if "Block run completed" in line) + 1
    shop.log.write_text("".join(lines[:begun]))
    follower = start(shop, server, "--follow")
    try:
        eventually(lambda: server.accepted)
        assert [event["eventType"] for event in server.accepted] == ["START"]
        server.answer = lambda event: 201 if len(server.requests) > 4 else 503
        with shop.log.open("a") as log:
            log.writelines(lines[begun:ended])
        eventually(lambda: len(server.accepted) == 6)
    finally:
        follower.terminate()
    assert follower.wait(60) == 0
    assert server.accepted[-1]["eventType"] == "FAIL"
    assert server.accepted == shop.events()


PARENT, ROOT = str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
CONTEXT = {
    "run": {"runId": PARENT},
    "job": {"namespace": "airflow", "name": "daily.load"},
    "root": {"run": {"runId": ROOT}, "job": {"namespace": "airflow", "name": "daily"}},
}


@pytest.mark.parametrize(
    "variables",
    [
        {"OPENLINEAGE_CONTEXT": json.dumps({"parent": CONTEXT})},
        {
            "OPENLINEAGE_CONTEXT": "{",
            "OPENLINEAGE_PARENT_ID": f"airflow/daily.load/{PARENT}",
            "OPENLINEAGE_ROOT_PARENT_ID": f"airflow/daily/{ROOT}",
        },
    ],
)
def test_only_the_run_just_finished_takes_the_orchestrators_parent(
    shop, server, variables, outside
):
    publish(shop, server, env=variables)
    own = [e for e in server.accepted if "meltano_pipeline" in e["run"]["facets"]]
    assert ["parent" in e["run"]["facets"] for e in own] == [False] * 6 + [True] * 2
    assert all(event["run"]["facets"]["parent"].items() >= CONTEXT.items() for event in own[6:])
    pipeline, streams = pipelines(server.accepted)[-1]
    for stream in streams.values():
        assert stream["run"]["facets"]["parent"]["job"]["name"] == pipeline["job"]["name"]
        assert stream["run"]["facets"]["parent"]["root"] == CONTEXT["root"]
    assert_valid(server.accepted, outside)
    assert shop.events(env={"OPENLINEAGE_PARENT_ID": f"other/job/{ROOT}"}) == server.accepted


def test_of_concurrent_runs_only_one_named_by_its_id_takes_the_parent(tmp_path):
    def parented(folder, **variables):
        shop = Recording.copy("v4-concurrent-different", tmp_path / folder)
        runs = pipelines(shop.events(env={"OPENLINEAGE_PARENT_ID": f"a/b/{PARENT}", **variables}))
        facets = [event["run"]["facets"] for event, _ in runs]
        return {f["meltano_pipeline"]["meltanoRunId"]: "parent" in f for f in facets}

    first, second = unnamed = parented("unnamed")
    assert unnamed == {first: False, second: False}
    assert parented("named", MELTANO_RUN_ID=first) == {first: True, second: False}


def test_a_new_token_in_the_url_is_the_same_destination(shop, server):
    for token in ("first", "second"):
        shop.cli("--publish", "--url", f"{server.url}?token={token}")
    assert len(server.accepted) == 32


@pytest.mark.parametrize("case", ["v4-pipelinewise", "v4-mapper"])
def test_a_failure_before_any_stream_has_no_counts_of_the_run_before(tmp_path, server, case):
    project = Recording.copy(case, tmp_path)
    lines = [json.loads(line) for line in project.log.read_text().splitlines()]
    start = [line for line in lines if line["event"].startswith("Running job")][-1]
    run_id = str(uuid.UUID(int=1))
    failed = {"success": False, "err": "Extractor failed", "block_type": "ExtractLoadBlocks"}
    with project.log.open("a") as log:
        for line in (
            {"event": "Environment 'dev' is active"},
            {"event": start["event"].replace(start["run_id"], run_id), "run_id": run_id},
            {"event": "Block run completed", "run_id": run_id, "set_number": 0, **failed},
        ):
            print(
                json.dumps(line | {"level": "info", "timestamp": "2027-01-02T12:00:00Z"}), file=log
            )

    publish(project, server)

    ends = [each for each in server.accepted if each["eventType"] == "FAIL" and each["outputs"]]
    assert ends
    assert "rowCount" not in json.dumps(ends)
