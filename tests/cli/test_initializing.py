"""What `initialize` tells of a project as it sets it up."""

import shutil
import sys

import pytest

from tests.support.recordings import Recording
from tests.support.repository import Repository


def never_logged(case, folder):
    recording = Recording.copy(case, folder)
    shutil.rmtree(recording.root / "logs")
    (recording.root / "logging.yaml").unlink()
    return recording


@pytest.mark.parametrize(
    ("case", "lines"),
    [
        (
            "v4-elt-schedules",
            ["3 of 3 streams, with 8 columns.", "1 pipeline into 3 tables, with 8 columns traced."],
        ),
        ("v4-mapper", ["tap-postgres selects 3 of 4 streams", "No job or schedule says"]),
    ],
)
def test_it_tells_what_the_files_show(tmp_path, case, lines):
    shown = never_logged(case, tmp_path).cli("initialize", "--no-install").stdout

    assert [line for line in lines if line not in shown] == []


def test_a_damaged_catalog_does_not_fail_it(tmp_path):
    shop = never_logged("v4-mapper", tmp_path)
    (shop.root / ".meltano/run/tap-postgres/tap.properties.json").write_text("{")

    shown = shop.cli("initialize", "--no-install").stdout

    assert "added the utility" in shown
    assert "is damaged" in shown


def test_it_does_not_speak_of_snapshots_or_of_judging(tmp_path):
    shop = Repository.create(tmp_path)
    for folder in (".meltano", "target", "lineage"):
        shutil.rmtree(tmp_path / folder)
    shop.edit(lambda config: config["plugins"]["utilities"].pop())

    shown = shop.cli("initialize", "--no-install").stdout.partition("Not known yet:")[2]

    assert "The models of dbt are not known. Run `dbt compile`." in shown
    assert "The streams of tap-postgres are not known." in shown
    assert "snapshot" not in shown
    assert "judged" not in shown


def test_the_installed_utility_reads_the_log_before_it_changes_a_file(tmp_path, monkeypatch):
    shop = Recording.copy("v4-mapper", tmp_path)
    shop.configure()
    (shop.root / ".meltano/CACHEDIR.TAG").touch()  # as Meltano 4 does
    monkeypatch.setattr(sys, "prefix", str(shop.root / ".meltano/utilities/lineage/venv"))

    shop.cli("initialize", "--no-install", env={"MELTANO_UTILITY_NAME": "lineage"})

    assert shop.execute("SELECT count(*) FROM runs") == [(len(shop.truth["runs"]),)]
