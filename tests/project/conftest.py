"""Projects written into a temporary folder."""

import json
from textwrap import dedent

import pytest

from meltano_lineage.project import Project


@pytest.fixture
def make_project(tmp_path):
    """Write meltano.yml and other files (text, or values as JSON), and read the project."""

    def make(manifest="", files=None, environ=None):
        for name, content in {"meltano.yml": manifest, **(files or {})}.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = dedent(content) if isinstance(content, str) else json.dumps(content)
            path.write_bytes(text.encode())
        return Project.find(tmp_path, environ or {})

    return make
