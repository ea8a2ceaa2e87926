import pytest

from tests.support.receiver import receiving
from tests.support.recordings import Recording


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Four runs of three streams: 32 events."""
    monkeypatch.setenv("HOME", str(tmp_path))  # no ~/.openlineage
    return Recording.copy("v4-sdk-incremental", tmp_path)


@pytest.fixture
def server():
    with receiving() as receiver:
        yield receiver
