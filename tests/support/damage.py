"""Seeded damage to JSON values and to lines, for fuzzing."""

import copy
import json
import os
import re

ROUNDS = int(os.environ.get("LINEAGE_FUZZ_ROUNDS", "1"))
ODD_TEXTS = [
    *("", " ", "\0", "\ud83d", "é", "a.b", "-", "--", ":", "*", "[", "{", "{x}", "../", "x" * 300),
    *("://", "http://[", "a://b:c", "null", "object", "array", "string", "__NULL__", "$UNSET"),
    *("0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59.999999-23:00"),
    *("9999-12-31T23:59:59Z", "1969-12-31T23:59:59", "2027-01-02T10:00:00"),
]
ODD = [None, True, False, 0, -1, 1.5, 2**63, 10**400, 1e308, float("nan"), float("inf")]
ODD += [[], {}, [None], [[]], [{}], {"": None}, {"type": None}, *ODD_TEXTS]
_EMBEDDED = re.compile(r"(.*(?:METRIC|LINEAGE): |)(\{.*\})")


def damaged(value, random):
    """A copy in which one part, at any depth, is missing, renamed or something else."""
    holder = [copy.deepcopy(value)]
    places = list(_places(holder))
    owner, key = random.choice(places[1:] or places)
    choice = random.random()
    if isinstance(owner[key], str) and (inner := _EMBEDDED.fullmatch(owner[key])) and choice < 0.8:
        try:
            owner[key] = inner[1] + json.dumps(damaged(json.loads(inner[2]), random))
        except ValueError:
            owner[key] = inner[1]
    elif choice < 0.15 and owner is not holder:
        del owner[key]
    elif choice < 0.3 and isinstance(owner, dict):
        owner[random.choice(ODD_TEXTS)] = owner.pop(key)
    elif choice < 0.45:
        other, other_key = random.choice(places)
        owner[key] = copy.deepcopy(other[other_key])
    else:
        odd = ODD_TEXTS if isinstance(owner[key], str) and choice < 0.8 else ODD
        owner[key] = copy.deepcopy(random.choice(odd))
    return holder[0]


def damaged_lines(lines, random, count):
    """JSON lines, of which `count` are lost, repeated, moved, cut short or damaged inside."""
    lines = list(lines)
    for _ in range(count):
        at, choice = random.randrange(len(lines)), random.random()
        if choice < 0.1:
            lines.insert(
                random.randrange(len(lines)), lines[at] if choice < 0.05 else lines.pop(at)
            )
        elif choice < 0.15:
            lines[at] = lines[at][: random.randrange(len(lines[at]) + 1)]
        elif lines[at].endswith("}"):
            lines[at] = _damaged_line(lines[at], random)
    return lines


def _damaged_line(line, random):
    try:
        value = json.loads(line)
    except ValueError:
        return ""
    if (key := random.choice(["event", "event", "timestamp", None, None])) in value:
        return json.dumps(value | {key: damaged(value[key], random)})
    return json.dumps(damaged(value, random))


def _places(owner):
    for key in list(owner) if isinstance(owner, dict) else range(len(owner)):
        yield owner, key
        if isinstance(owner[key], dict | list):
            yield from _places(owner[key])
