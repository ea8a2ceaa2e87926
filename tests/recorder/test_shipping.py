"""The folder that the wheel installs for Meltano's own Python to load."""

import shutil
import sys

import pytest

from meltano_lineage.project.recorder_folder import FOLDER
from tests.support.environment import CHECKOUT, run
from tests.test_structure import imported_by

tomllib = pytest.importorskip("tomllib")
IMPORT_ALL = """
import pkgutil, site, sys
site.addsitedir(sys.argv[1])
import meltano_lineage
for module in pkgutil.walk_packages(meltano_lineage.__path__, "meltano_lineage."):
    if module.name != "meltano_lineage.core.templates":  # It uses Meltano's Jinja, on demand.
        __import__(module.name)
        print(module.name)
"""


@pytest.fixture
def folder(tmp_path):
    build = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    for source, target in build["targets"]["wheel"]["shared-data"].items():
        (tmp_path / target).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (CHECKOUT / source).is_dir() else shutil.copy
        copy(CHECKOUT / source, tmp_path / target)
    return tmp_path / FOLDER


def test_it_needs_only_the_standard_library_and_is_silent_outside_meltano(folder):
    result = run(sys.executable, "-I", "-S", "-c", IMPORT_ALL, folder)
    assert "meltano_lineage.recorder.hook" in result.stdout.split()
    assert result.stderr == ""


def test_it_holds_what_its_functions_import_later(folder):
    def is_in(root, parts):
        return root.joinpath(*parts).with_suffix(".py").exists() or root.joinpath(*parts).is_dir()

    names = [name for file in folder.rglob("*.py") for name in imported_by(file)]
    modules = [parts for name in names for parts in (name, name[:-1]) if is_in(CHECKOUT, parts)]
    assert [module for module in modules if not is_in(folder, module)] == []
