"""The steps with `meltano add`, from a wheel, in a new Meltano project outside the checkout."""

import json
import sys
import zipfile

import pytest

from meltano_lineage import __version__
from tests.support.environment import CHECKOUT, run
from tests.support.meltano import (
    UTILITY_DEFINITION,
    MeltanoProject,
    column_sources,
    completed_streams,
    connector,
    read_yaml,
)

pytestmark = pytest.mark.meltano

PIPELINE = ("tap-jsonl", "hash-status", "shorten", "target-duckdb")
MAPPINGS = {
    "mapper-lineage": {
        "name": "hash-status",
        "config": {"stream_maps": {"orders": {"status_hash": "md5(status)"}}},
    },
    "mapper-rename": {"name": "shorten", "config": {"columns": {"orders": {"status_hash": "h"}}}},
}


def demo_connector(plugin_type, variant, **config):
    """The demo's first plugin of a type, at the demo's version."""
    block = read_yaml(CHECKOUT / "meltano.yml")["plugins"][plugin_type][0]
    requirements = block.pop("pip_url").split()
    block["config"] |= config
    return block | connector(block["name"], *requirements, variant=variant)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """uv builds the wheel from the sdist, so this proves both."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "uv", "build", "--out-dir", folder, CHECKOUT)
    [wheel] = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def project(tmp_path_factory, wheel):
    """A project with a pipeline through both mappers, after add, initialize and one run."""
    project = MeltanoProject(tmp_path_factory.mktemp("my project"))
    project.meltano("init", ".")
    orders = str(CHECKOUT / "examples" / "data" / "orders.jsonl")
    plugins = {
        "extractors": [demo_connector("extractors", "pypi", path=orders, stream_name="orders")],
        "loaders": [demo_connector("loaders", "jwills", path="shop.duckdb")],
    }
    project.write(project.read() | {"plugins": plugins})

    (project.root / ".env").write_text(f"MELTANO_LINEAGE_SOURCE={wheel}\n")
    project.meltano("add", "--plugin-type", "utility", "lineage", "--from-ref", UTILITY_DEFINITION)
    for name in MAPPINGS:
        definition = UTILITY_DEFINITION.with_name(f"{name}.yml")
        project.meltano("add", "--plugin-type", "mapper", name, "--from-ref", definition)
    config = project.read()
    for mapper in config["plugins"]["mappers"]:
        mapper["mappings"] = [MAPPINGS[mapper["name"]]]
    project.write(config)
    project.meltano("invoke", "lineage:initialize")
    project.meltano("run", *PIPELINE)
    return project


def test_the_wheel_holds_both_packages_whole_and_nothing_else(wheel):
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in (CHECKOUT / "meltano_lineage", CHECKOUT / "mappers/meltano_lineage_mappers")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    beside = (f"meltano_lineage-{__version__}.dist-info/", f"meltano_lineage-{__version__}.data/")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if not name.startswith(beside)} == sources


def test_a_pipe_gets_the_events(project):
    [loaded] = completed_streams(project.events())["orders"]["outputs"]

    assert loaded["name"] == "shop.raw.orders"
    assert loaded["outputFacets"]["outputStatistics"]["rowCount"] == 12
    assert [column for _, column in column_sources(loaded)["h"]] == ["status"]


def test_a_terminal_gets_the_summary(project):
    screen = project.meltano_on_terminal("invoke", "lineage").stdout

    assert "shop.raw.orders" in screen
    assert "eventType" not in screen


def test_export_writes_the_events(project):
    project.meltano("invoke", "lineage:export")

    exported = (project.root / "openlineage.json").read_text().splitlines()
    assert list(map(json.loads, exported)) == project.events()


def test_the_report_is_written(project):
    project.meltano("invoke", "lineage:report")

    assert "shop.raw.orders" in (project.root / "lineage.html").read_text(encoding="utf-8")


def test_check_passes(project):
    assert "no gaps" in project.meltano("invoke", "lineage:check").stdout


def test_a_bare_block_adds_one_line_to_the_log(project):
    [log] = project.root.glob("logs/*.jsonl")
    earlier = log.stat().st_size

    project.meltano("run", *PIPELINE, "lineage")

    added = map(json.loads, log.read_bytes()[earlier:].splitlines())
    [line] = [line for line in added if line.get("name") == "lineage"]
    assert "eventType" not in line["event"]


def test_an_error_reaches_the_user(project):
    result = project.meltano("invoke", "lineage", "--log-file", "absent.jsonl", check=False)

    assert (result.returncode, result.stdout) == (1, "")
    assert "absent.jsonl" in result.stderr
    assert "Traceback" not in result.stderr


def test_an_error_reaches_the_terminal_when_meltano_logs_only_to_a_file(project, tmp_path):
    """Meltano 4 sends a utility's stderr to its log handlers, and here none is a console."""
    config = tmp_path / "logging.json"
    handler = {"class": "logging.FileHandler", "filename": str(tmp_path / "meltano.log")}
    root = {"level": "INFO", "handlers": ["file"]}
    config.write_text(json.dumps({"version": 1, "handlers": {"file": handler}, "root": root}))

    result = project.meltano_on_terminal(
        "--log-config", config, "invoke", "lineage", "--log-file", "absent.jsonl", check=False
    )

    assert result.returncode == 1
    assert result.stdout.count("absent.jsonl") == 1
