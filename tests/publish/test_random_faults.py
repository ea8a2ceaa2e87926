"""Whatever the server does, and wherever the publisher dies, every acceptable event arrives."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest

from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.publish import open_destinations, publish
from meltano_lineage.store.sqlite import SqliteDatabase
from tests.support.publishing import as_empty_marquez, key, shown

REFUSALS = (400, 413, 422, 500)
LOST = "the event is stored, and the answer is lost"


class Killed(BaseException):
    pass


class Faults:
    """Spells of one answer, events that are always refused, and kills at any use of the store."""

    def __init__(self, chance, server, events, *, kills):
        self.chance, self.server, self.is_calm = chance, server, False
        self.kills, self.lock = kills, threading.Lock()
        job, kind = chance.choice(events)["job"], chance.choice(["START", "COMPLETE"])
        is_bad = chance.choice(
            [
                lambda event: False,
                lambda event: event["job"] == job,
                lambda event: event["job"] == job and event["eventType"] == kind,
                lambda event: chance.random() < 0.15,
                lambda event: chance.random() < 0.6,
            ]
        )
        self.bad = {key(event): chance.choice(REFUSALS) for event in events if is_bad(event)}
        self.spell, self.in_doubt, self.refused = [], Counter(), set()

    def answer(self, event):
        with self.lock:
            return self._answer(event)

    def _answer(self, event):
        if not self.spell:
            fault = self.chance.choice([201] * 5 + [*REFUSALS, 401, 429, 503, LOST])
            self.spell = [fault] * self.chance.choice([1, 1, 3, 4, 12])
        answer = 201 if self.is_calm else self.spell.pop()
        if answer in (201, LOST):
            answer = self.bad.get(key(event), answer)
        if answer == LOST:
            self.server.accepted.append(event)
            self.in_doubt[key(event)] += 1
            raise ConnectionResetError
        if answer in REFUSALS:
            self.refused.add(key(event))
        return answer

    def kill_at_times(self):
        if self.kills and not self.is_calm and self.chance.random() < 0.005:
            self.in_doubt.update(map(key, self.server.accepted[-1:]))
            raise Killed


def call(shop, server):
    with History(Project(shop.root)) as history:
        history.refresh()
        with open_destinations(history.settings, {}, shop.root, server.url) as [destination]:
            publish(history, destination, history.select())
        return history.set_aside(history.select())


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 4)) for seed in range(24)]
)
@pytest.mark.parametrize("is_marquez", [False, True], ids=["one at a time", "several at once"])
def test_every_acceptable_event_is_delivered(shop, server, monkeypatch, seed, is_marquez):
    """A kill within this process would not end the requests in flight: see test_at_once."""
    if is_marquez:
        server.api = as_empty_marquez
    events, lines = shop.events(), shop.log.read_text().splitlines(keepends=True)
    for file in (shop.root / ".meltano/lineage").iterdir():
        file.unlink()
    chance, rows = random.Random(seed), SqliteDatabase.rows
    faults = Faults(chance, server, events, kills=not is_marquez)
    server.answer = faults.answer
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr(
        SqliteDatabase, "rows", lambda *query: faults.kill_at_times() or rows(*query)
    )

    for length in sorted(chance.choices(range(len(lines)), k=3)) + [len(lines)] * 3:
        shop.log.write_text("".join(lines[:length]))
        with suppress(Killed):
            call(shop, server)
    faults.is_calm = True
    for _ in range(4):
        set_aside = call(shop, server)

    acceptable = [event for event in events if key(event) not in faults.bad]
    assert set(map(key, server.accepted)) == set(map(key, acceptable))
    assert shown(server.accepted) == shown(acceptable)
    assert len(set_aside) <= len(faults.bad)
    assert_repeats_have_a_cause(server.accepted, events, faults)

    faults.bad.clear()
    assert call(shop, server) == []
    assert shown(server.accepted) == shown(events)


def assert_repeats_have_a_cause(accepted, events, faults):
    """Its answer was lost, or it is an end that a refused event of its job has come after."""
    position = {key(event): number for number, event in enumerate(events)}
    seen = {}
    for number, event in enumerate(accepted):
        if (this := key(event)) in seen:
            between = [key(e) for e in accepted[seen[this] : number] if e["job"] == event["job"]]
            restores_order = event["eventType"] != "START" and any(
                late in faults.refused and position[late] < position[this] for late in between
            )
            faults.in_doubt[this] -= not restores_order
            assert faults.in_doubt[this] >= 0
        seen[this] = number
