"""What the commands say when a run fails, a column goes or the server is away."""

import shutil

import pytest

from tests.support.environment import LOOPBACK, free_port
from tests.support.recordings import Recording


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-sdk-incremental", tmp_path)


@pytest.fixture
def runs(shop):
    """The text of the log's first two runs."""
    lines = shop.log.read_text().splitlines(keepends=True)
    _, second, third, _ = (n for n, line in enumerate(lines) if "is active" in line)
    return "".join(lines[:second]), "".join(lines[second:third])


def failed(run):
    return run.replace('"success": true', '"success": false')


def test_check_does_not_vouch_for_runs_that_there_are_not(shop):
    shop.log.write_text("")
    assert "no run to check yet" in shop.cli("check").stdout


def test_an_empty_graph_is_explained(shop, runs):
    shop.log.write_text(failed(runs[0]))
    assert "No run has completed yet" in shop.cli("list").stderr


def test_diff_says_when_it_has_nothing_to_compare(shop, runs):
    shop.log.write_text(runs[0])
    assert "nothing to compare" in shop.cli("diff").stderr
    shop.log.write_text("".join(runs))
    assert "nothing to compare" not in shop.cli("diff").stderr


def test_down_follows_a_column_that_the_latest_run_lost(shop, runs):
    shop.log.write_text(runs[0])
    shop.cli("list")
    maps = {"public-customers": {"email": "__NULL__"}}
    shop.edit(lambda config: config["plugins"]["extractors"][0]["config"].update(stream_maps=maps))
    shop.log.write_text(runs[0] + runs[1].replace(" email, ", " "))  # As the loader's INSERT shows.

    assert "left behind" in shop.cli("down", "raw.customers.email").stdout
    shop.cli("forget", "raw.customers.email")

    done = shop.cli("down", "raw.customers.email")

    assert "raw.customers.email went with the latest run" in done.stderr
    assert done.stdout.startswith("logs_dwh_a.raw.customers.email")
    assert "No dataset or column" in shop.cli("down", "raw.customers.nothing", status=2).stderr


def test_a_failed_run_does_not_hide_the_gaps_of_the_graph(shop, runs):
    catalogs = shutil.move(shop.root / ".meltano/run", shop.root / "kept")
    shop.log.write_text(runs[0])
    gaps = shop.cli("check", status=1).stdout
    shutil.move(catalogs, shop.root / ".meltano/run")
    shop.log.write_text(runs[0] + failed(runs[1]))

    job = "\ndev.tap-postgres-to-target-postgres\n"
    assert shop.cli("check", status=1).stdout.split(job)[1] == gaps.split(job)[1]


def test_check_reports_an_outage_that_the_step_tolerated(shop, runs):
    url = f"http://{LOOPBACK}:{free_port()}/api/v1/lineage"
    shop.log.write_text("".join(runs))
    assert "pending" not in shop.cli("check").stdout

    warning = shop.cli("--publish", "--tolerate-outage", "--url", url).stderr

    assert warning.count(url) == 1
    assert f"The last publish left 2 runs pending for {url}." in shop.cli("check").stdout
