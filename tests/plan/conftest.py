import pytest

from tests.support.repository import Repository


@pytest.fixture(autouse=True)
def nothing_is_vouched_for(monkeypatch):
    monkeypatch.delenv("LINEAGE_ASSUME_UNCHANGED", raising=False)


@pytest.fixture
def project(tmp_path):
    return Repository.create(tmp_path / "the project")


@pytest.fixture
def clone(project, tmp_path):
    """As a pull request's job has it: no variables, no catalog and no manifest."""
    return project.clone(tmp_path / "clone")
