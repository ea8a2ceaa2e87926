"""Late and unusual tables, from a project's schedules and stored runs."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from meltano_lineage.errors import SetupError
from meltano_lineage.graph import Graph, status
from meltano_lineage.graph.schedules import BlockRuns, ScheduleRuns, cron_of, is_followed, missed
from meltano_lineage.history import History
from meltano_lineage.project import Project
from tests.support.loads import POSTGRES, Loads

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
TODAY = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)
NIGHTLY = {"name": "nightly", "interval": "@daily", "job": "load"}


def block(*hours, result="COMPLETE", lasts=0.1):
    return BlockRuns("job", "run", result, [TODAY + h * HOUR for h in hours], lasts * HOUR)


@pytest.mark.parametrize(
    ("blocks", "hour", "late"),
    [
        ([block(0)], 24.9, 0),
        ([block(0)], 25.1, 1),
        ([block(-0.001)], 12, 0),
        ([block(0, lasts=3)], 29, 0),
        ([block(0, lasts=3)], 31, 1),
        ([block(0, result="RUNNING")], 23, 0),
        ([block(0, result="RUNNING")], 72, 1),
        ([block(-43, -19, 5)], 29.5, 0),
        ([block(-43, -19, 5)], 30.5, 1),
        ([block(0, 24, result="RUNNING"), block(0.1)], 34, 0),
        ([block(0, 33), block(0.1)], 33.2, 0),
        ([block(0, 24), block(0.1)], 33, 1),
    ],
)
def test_a_block_is_late_only_after_ample_time(blocks, hour, late):
    schedule = ScheduleRuns("nightly", "0 0 * * *", blocks)
    assert len(list(missed(schedule, TODAY + hour * HOUR))) == late


@pytest.mark.parametrize(
    ("hours", "followed"),
    [
        ([9], None),
        ([2, 26, 50], True),
        ([9, 10, 11, 12, 13, 14], None),
        ([9, 38, 59, 130, 160], False),
    ],
)
def test_runs_by_hand_do_not_follow_a_schedule(hours, followed):
    assert is_followed(ScheduleRuns("nightly", "0 0 * * *", [block(*hours)])) is followed


@pytest.mark.parametrize(
    ("interval", "cron"),
    [
        *((never, None) for never in (None, "@once", "@manual", "@none")),
        ("@Weekly", "0 0 * * 0"),
        ("0 6 ? * MON-FRI", "0 6 * * mon-fri"),
        ("0 6 * * fri-mon", "0 6 * * 5-7,0-1"),
    ],
)
def test_meltanos_intervals_are_read(interval, cron):
    assert cron_of("nightly", interval) == cron


@pytest.mark.parametrize("interval", ["@often", "61 * * * *", "* * * * * *", "0 0 31 2 *", "5"])
def test_a_bad_interval_names_its_schedule(interval):
    with pytest.raises(SetupError, match="schedule `nightly` is not valid"):
        cron_of("nightly", interval)


def schedule(loads, *schedules):
    path = loads.root / "meltano.yml"
    config = json.loads(path.read_text())
    config["plugins"] |= {
        "extractors": [{"name": "tap-postgres"}, {"name": "tap-crm"}],
        "loaders": [{"name": "target-postgres"}],
    }
    jobs = [{"name": "load", "tasks": ["tap-postgres target-postgres", "tap-crm target-postgres"]}]
    path.write_text(json.dumps(config | {"jobs": jobs, "schedules": schedules}))


def states(project, now=TODAY + 12 * HOUR):
    with History(Project(project.root)) as history:
        history.refresh()
        graph = Graph.from_events(history.current_events(recent=1))
        schedules, _ = history.schedules()
        found = status(graph, now=now, schedules=schedules, past=history.past())
    return {name.name.rpartition(".")[2]: each for name, each in found.items()}


@pytest.fixture
def loads(tmp_path):
    return Loads.create(tmp_path)


@pytest.mark.parametrize(
    ("entry", "days_ago", "state"),
    [
        (NIGHTLY, [2, 1, 0], "ok"),
        (NIGHTLY, [6, 5, 4, 3], "late"),
        (NIGHTLY, [7], "late"),
        (NIGHTLY, [30.3, 22.6, 21.2, 12.5, 5.4], "ok"),
        (NIGHTLY | {"interval": "@manual"}, [7], "ok"),
        (NIGHTLY | {"interval": "bad"}, [7], "ok"),
        (NIGHTLY | {"job": "gone"}, [7], "ok"),
        (NIGHTLY | {"env": {"MELTANO_ENVIRONMENT": "prod"}}, [7], "ok"),
        (NIGHTLY | {"start_date": f"{TODAY + DAY:%Y-%m-%d}"}, [7], "ok"),
        (NIGHTLY | {"start_date": "2020-01-01 00:00:00"}, [7], "late"),
        (
            NIGHTLY | {"job": None, "extractor": "tap-postgres", "loader": "target-postgres"},
            [7],
            "late",
        ),
    ],
)
def test_a_projects_schedule_makes_its_tables_late(loads, entry, days_ago, state):
    schedule(loads, entry)
    for days in days_ago:
        loads.run(at=TODAY - days * DAY)
    assert {each.state for each in states(loads).values()} == {state}


def test_a_schedule_is_one_cause_for_all_of_its_pipelines(loads):
    schedule(loads, NIGHTLY, NIGHTLY | {"name": "yearly", "interval": "@once"})
    loads.run(at=TODAY - 3 * DAY)
    loads.run(at=TODAY - 3 * DAY + HOUR, tap="tap-crm", database="crm", tables={"leads": ["id"]})
    found = states(loads)
    assert [each.state for each in found.values()] == ["late"] * 3
    [cause] = {cause for each in found.values() for cause in each.causes}
    assert f"`nightly` was due at {TODAY - 2 * DAY:%Y-%m-%d} 00:00 UTC" in cause.reason


def test_a_new_schedule_was_not_due_before_it_was_added(loads):
    schedule(loads)
    loads.run(at=TODAY - 7 * DAY)
    states(loads)
    schedule(loads, NIGHTLY)
    assert {each.state for each in states(loads).values()} == {"ok"}
    assert {each.state for each in states(loads, TODAY + 3 * DAY).values()} == {"late"}


def test_an_environment_that_follows_a_schedule_has_it_alone(loads):
    schedule(loads, NIGHTLY)
    for days in (9, 8, 7):
        loads.run(at=TODAY - days * DAY, settings=POSTGRES | {"database": "prod"})
    loads.log.write_text(loads.log.read_text().replace("dev", "prod"))
    loads.run(at=TODAY - 5 * DAY)
    text = loads.cli("status", "--all-environments", status=1).stdout
    assert ("late  prod.raw.orders" in text, "late  dw." in text) == (True, False)
    loads.cli("status")


def test_a_bad_interval_is_a_warning(loads):
    schedule(loads, NIGHTLY | {"interval": "daily"})
    loads.run()
    assert "`interval` of the schedule `nightly` is not valid" in loads.cli("status").stderr


@pytest.mark.parametrize(("last", "state"), [(0, "unusual"), (990, "ok"), (20_000, "unusual")])
def test_stored_counts_give_the_states_that_exported_events_do(loads, last, state):
    for hour, rows in enumerate([50_000, *range(1000, 1020), None, last]):
        loads.run(at=TODAY - 2 * DAY + hour * HOUR, rows=rows or 0, success=rows is not None)
    first, again = states(loads), states(loads)
    assert {(each.state, each.usual_rows) for each in first.values()} == {(state, 1012)}
    exported = status(Graph.from_events(loads.events()))
    assert list(first.values()) == list(again.values()) == list(exported.values())
