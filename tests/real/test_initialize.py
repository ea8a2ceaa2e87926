"""One command, from uvx or pipx, and then a recorded run. The tutorial has uvx with a path."""

import os
import shutil

import pytest

from tests.support.environment import CHECKOUT, require_program, run
from tests.support.meltano import BIN, MeltanoProject, meltano_of, read_yaml, script
from tests.support.receiver import receiving
from tests.support.tools import tool

pytestmark = pytest.mark.meltano

SCHEMA = {"type": "SCHEMA", "stream": "s", "schema": {"properties": {}}, "key_properties": []}
PACKAGED = ("meltano_lineage", "mappers", "plugin_definitions", "pyproject.toml", "README.md")


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """The working tree as a repository of its own."""
    folder = tmp_path_factory.mktemp("source")
    git = (require_program("git"), "--git-dir", folder / ".git", "--work-tree", CHECKOUT)
    run(git[0], "init", "--initial-branch", "main", folder)
    run(*git, "add", *PACKAGED, cwd=CHECKOUT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test", "commit", "--no-gpg-sign", "-m", "a")
    return f"git+{folder.as_uri()}@main"


@pytest.fixture
def no_hub():
    """A server that refuses all that Meltano would ask of its Hub."""
    with receiving() as server:
        yield server


@pytest.mark.parametrize(("launcher", "version"), [("uvx", None), ("pipx", "3.4.2")])
def test_the_next_run_is_recorded(tmp_path, git_url, no_hub, launcher, version):
    project, meltano = MeltanoProject(tmp_path / "my shop"), meltano_of(version)
    project.root.mkdir()
    plugins = {
        "extractors": [script(project.root, "tap-x", f"print(json.dumps({SCHEMA}))")],
        "loaders": [script(project.root, "target-y", "sys.stdin.read()")],
    }
    project.write({"default_environment": "a", "environments": [{"name": "a"}], "plugins": plugins})
    variables = {
        "PATH": os.pathsep.join([str(meltano.parent), str(BIN), os.environ["PATH"]]),
        "PIPX_HOME": str(tmp_path / "pipx"),
        "MELTANO_HUB_API_ROOT": no_hub.url,
        "MELTANO_VENV_BACKEND": "uv",
    }
    if launcher == "uvx":
        start = (BIN / "uvx", "--from")
    else:
        start = (tool("pipx", "pipx==1.22.0") / "pipx", "run", "--spec")

    project.run(*start, git_url, "meltano-lineage", "initialize", env=variables)
    shutil.rmtree(tmp_path / "pipx", ignore_errors=True)
    project.run(meltano, "run", "tap-x", "target-y", env=variables)

    assert project.read()["plugins"]["utilities"][0]["pip_url"] == git_url
    filters = read_yaml(project.root / "logging.yaml")["filters"]
    assert not any(os.path.isabs(each.get("sitedir", "")) for each in filters.values())  # noqa: PTH117
    checked = project.run(meltano, "invoke", "lineage:check", check=False).stdout
    assert [line for line in checked.splitlines() if line.startswith("  - ")] == [
        "  - tap-x has no catalog and logged none of its streams."
    ]
    project.run(meltano, "lock", "--update", *["--all"] * bool(version), env=variables)
