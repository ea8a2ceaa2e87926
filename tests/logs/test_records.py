import json

import pytest

from meltano_lineage.logs.records import parse_record

RECORD = {"format": 1, "catalog": ["orders"]}


def parsed(**keys):
    line, record = parse_record(json.dumps(keys).encode())
    return line.role, line.environment, json.loads(record)


@pytest.fixture(autouse=True)
def seen_before():
    parsed(role="extractor", environment="dev", record=RECORD)


def test_a_repeated_record_has_the_other_keys_of_its_own_line():
    assert parsed(role="loader", record=RECORD, environment="prod") == ("loader", "prod", RECORD)


def test_a_record_that_only_starts_like_an_earlier_one_is_its_own():
    longer = RECORD | {"more": 1}
    assert parsed(role="loader", record=longer)[2] == longer


def test_an_earlier_record_under_another_key_is_not_the_lines_own():
    assert parsed(extra={"record": RECORD}, record={"format": 2})[2] == {"format": 2}


def test_a_line_that_is_cut_after_a_repeated_record_is_damaged():
    line, _ = parse_record(json.dumps({"role": "loader", "record": RECORD}).encode()[:-1])
    assert line.role is None
