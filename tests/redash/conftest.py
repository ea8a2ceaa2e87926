import pytest

from tests.support.redash import replaying


@pytest.fixture
def redash():
    with replaying() as server:
        yield server
