"""Row counts judged by each stream's own history."""

import random

import pytest

from meltano_lineage.graph.rows import MOST_RUNS, judge


def poisson(rng, mean):
    if mean > 30:
        return max(0, round(rng.gauss(mean, mean**0.5)))
    count, time = 0, rng.expovariate(1)
    while time < mean:
        count, time = count + 1, time + rng.expovariate(1)
    return count


def noisy(rng, mean, spread=0.3):
    return poisson(rng, mean * rng.lognormvariate(0, spread))


STREAMS = {
    "a few": lambda rng, day, hour: poisson(rng, 3),
    "some": lambda rng, day, hour: noisy(rng, 25),
    "many": lambda rng, day, hour: noisy(rng, 5000),
    "very noisy": lambda rng, day, hour: noisy(rng, 500, 1),
    "bursty": lambda rng, day, hour: noisy(rng, 5000 if rng.random() < 0.05 else 40),
    "mostly zero": lambda rng, day, hour: noisy(rng, 300, 1) * (rng.random() < 0.1),
    "often zero": lambda rng, day, hour: noisy(rng, 300) * (rng.random() < 0.7),
    "weekdays": lambda rng, day, hour: noisy(rng, 800) * (day % 7 < 5),
    "quiet weekends": lambda rng, day, hour: noisy(rng, 800 if day % 7 < 5 else 50),
    "office hours": lambda rng, day, hour: noisy(rng, 400) * (day % 7 < 5 and 8 <= hour < 18),
    "growing": lambda rng, day, hour: noisy(rng, 50 * 1.02**day),
    "whole table": lambda rng, day, hour: 10_000 + 24 * day + hour,
    "first load": lambda rng, day, hour: noisy(rng, 1e6 if (day, hour) == (0, 12) else 100),
    "weekly refresh": lambda rng, day, hour: noisy(rng, 1e6 if (day % 7, hour) == (6, 12) else 90),
    "monthly close": lambda rng, day, hour: noisy(
        rng, 9e4 if (day % 30, hour) == (29, 12) else 900
    ),
}
HOURS = {"daily": [12], "hourly": range(24)}


def year(kind, pace, seed):
    rng = random.Random(f"{kind} {pace} {seed}")
    return [STREAMS[kind](rng, day, hour) for day in range(365) for hour in HOURS[pace]]


def alarms(counts):
    def earlier(n):
        return (counts[i] for i in range(n - 1, max(n - MOST_RUNS, -1), -1))

    return [n for n, rows in enumerate(counts) if judge(rows, earlier(n)).is_unusual]


@pytest.mark.parametrize(("pace", "seeds", "most"), [("daily", 5, 0.003), ("hourly", 1, 0.001)])
def test_a_year_of_ordinary_runs_raises_almost_no_alarm(pace, seeds, most):
    years = [year(kind, pace, seed) for kind in STREAMS for seed in range(seeds)]
    raised = [len(alarms(counts)) / len(counts) for counts in years]
    assert sum(raised) / len(raised) < most
    assert max(raised) < 5 * most


@pytest.mark.parametrize("kind", ["many", "growing", "whole table", "first load", "weekly refresh"])
@pytest.mark.parametrize("share", [0, 0.02])
def test_a_drop_is_caught(kind, share):
    counts = year(kind, "daily", 0)
    for day in range(8, 365, 7):
        assert judge(int(counts[day] * share), reversed(counts[:day])).is_unusual


@pytest.mark.parametrize(
    ("oldest_first", "usual", "is_unusual"),
    [
        ([7], None, False),
        ([900, 1000, 1100, 0], 1000, False),
        ([1000] * 5 + [0], 1000, True),
        ([1000] * 9 + [10_000], 1000, True),
        ([1000] * 9 + [9000], 1000, False),
        ([1000] * 9 + [300], 1000, False),
        ([3] * 30 + [0], 3, False),
        ([0] * 30 + [5000], 0, False),
        ([10**6] + [100] * 9 + [5000], 100, True),
        ([10**6, 100], 10**6, False),
        ([1000] * 30 + [0] * 4, 1000, True),
        ([1000] * 30 + [0] * 9, 0, False),
        ([1000] * 20 + [0] + [1000] * 20 + [0], 1000, True),
        ([1000] * 20 + [0, 0, 0, 1000], 1000, False),
    ],
)
def test_the_latest_count_is_judged_by_those_before(oldest_first, usual, is_unusual):
    assert judge(oldest_first[-1], reversed(oldest_first[:-1])) == (usual, is_unusual)


def test_an_ordinary_count_needs_only_the_last_few():
    earlier = iter([1000] * MOST_RUNS)
    judge(1000, earlier)
    assert len(list(earlier)) == MOST_RUNS - 14
