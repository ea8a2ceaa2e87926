"""Publishing to a receiver, and what Marquez would make of the events that it accepted."""

import subprocess
import time

from tests.support.recordings import COMMAND


def publish(shop, server, *arguments, **options):
    return shop.cli("--publish", "--url", server.url, *arguments, **options)


def start(shop, server, *arguments):
    command = [*COMMAND, "--publish", *(("--url", server.url) if server else ()), *arguments]
    return subprocess.Popen(command, cwd=shop.root, stderr=subprocess.DEVNULL)


def as_empty_marquez(method, path):
    """A receiver's `api`."""
    return (200, '{"tags": []}', {}) if path == "/api/v1/tags" else (404, "", {})


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def key(event):
    return event["run"]["runId"], event["eventType"]


def keys(events):
    return sorted(map(key, events))


def shown(events):
    """Each run's state, and the run that gives each job its edges: the last event received wins."""
    ends = (event for event in events if event["eventType"] != "START")
    return dict(map(key, events)), {end["job"]["name"]: end["run"]["runId"] for end in ends}
