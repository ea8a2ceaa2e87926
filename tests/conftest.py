"""Fixtures that every test folder can use."""

import os
import uuid
from collections import defaultdict
from itertools import chain
from pathlib import Path

import hypothesis
import pytest

from tests.support import recordings
from tests.support.environment import OUTSIDE_DATA, OutsideData, is_ambient
from tests.support.forks import forking
from tests.support.golden import Golden
from tests.support.marquez import running_marquez
from tests.support.postgres import running_postgres
from tests.support.superset import running_superset

hypothesis.settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("repeatable")


ASSUME_UNCHANGED = "LINEAGE_ASSUME_UNCHANGED"
NOT_QUICK = ("marquez", "superset", "meltano", "kafka", "slow", "browser", "postgres")
"""The markers, from that of the longest groups of tests to that of the shortest."""


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Run the slow and real-server tests too.")
    parser.addoption("--update-golden", action="store_true", help="Rewrite tests/golden.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not (config.getoption("--all") or config.getoption("markexpr")):
        _keep_quick(config, items)
    _schedule(items)


def _keep_quick(config, items):
    """Any other test runs only if its file is named on the command line."""
    named = {Path(argument.partition("::")[0]).resolve() for argument in config.args}

    def is_kept(item):
        return item.path in named or not any(map(item.get_closest_marker, NOT_QUICK))

    config.hook.pytest_deselected(items=[item for item in items if not is_kept(item)])
    items[:] = filter(is_kept, items)


def _schedule(items):
    """Under `--dist loadgroup`, one worker takes all that needs a server, and files stay whole.

    Long groups start first, so that none is left to run alone at the end.
    """
    groups = defaultdict(list)
    for item in items:
        servers = (name for name in ("marquez", "superset") if name in item.fixturenames)
        name = next(servers, f"{item.path.parent.name}.{item.path.stem}")
        item.add_marker(pytest.mark.xdist_group(name))
        groups[name].append(item)

    def length(group):
        markers = {marker.name for item in group for marker in item.iter_markers()}
        return [name in markers for name in NOT_QUICK], len(group)

    if "PYTEST_XDIST_WORKER" in os.environ:
        items[:] = chain.from_iterable(sorted(groups.values(), key=length, reverse=True))


@pytest.fixture(scope="session", autouse=True)
def _forked_command_line(request):
    """With --all each call is a new process, with its own hash seed and order of imports."""
    if request.config.getoption("--all"):
        yield
        return
    with forking() as fork, pytest.MonkeyPatch.context() as patch:
        patch.setattr(recordings, "start", fork)
        yield


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    """Keep the developer's own Meltano project and lineage server out of every test."""
    for name in set(filter(is_ambient, os.environ)) - {ASSUME_UNCHANGED}:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session", autouse=True)
def _vouch_for_copied_projects():
    """A copy's files are newer than the runs in its log. Real Meltano is not given this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(ASSUME_UNCHANGED, "true")
        yield


@pytest.fixture(scope="session")
def golden(request):
    return Golden(update=request.config.getoption("--update-golden"))


@pytest.fixture(scope="session")
def outside():
    folder = os.environ.get(OUTSIDE_DATA)
    return OutsideData(Path(folder).resolve(strict=True) if folder else None)


@pytest.fixture(scope="session")
def postgres():
    """A real PostgreSQL server, one per worker. `postgres.create_database()` gives an empty one."""
    with running_postgres() as server:
        yield server


@pytest.fixture
def database(postgres):
    """An empty PostgreSQL database."""
    return postgres.create_database()


@pytest.fixture
def shared_store(postgres, monkeypatch):
    """Every project of the test keeps its history in one new schema. This is its URL."""
    url = f"{postgres.url}?schema=store_{uuid.uuid4().hex}"
    monkeypatch.setenv("LINEAGE_STORE", url)
    return url


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def each_store(request):
    """Run a test on both kinds of store."""
    if request.param == "postgres":
        request.getfixturevalue("shared_store")


@pytest.fixture(scope="session")
def marquez():
    """A real Marquez, shared by every test. Call `marquez.clear()` before publishing to it."""
    with running_marquez() as server:
        yield server


@pytest.fixture(scope="session")
def superset():
    """A real Superset, shared by every test. Give what you create names of its own."""
    with running_superset() as server:
        yield server
