"""What the questions say of a failed run that was to load more than the last complete one."""

import json

import pytest

from tests.support.loads import Loads

UNMASKED = "may have loaded shop.public.customers.ssn unmasked into dw.raw.customers.ssn."
ADDED = "may have loaded shop.public.customers.town into dw.raw.customers.town."
MASK = {"mapping": {"stream_maps": {"public-customers": {"ssn": "md5(ssn)", "town": None}}}}


@pytest.fixture
def shop(tmp_path):
    loads = Loads.create(tmp_path)
    loads.run(**MASK)
    return loads


def page(shop):
    shop.cli("report")
    return (shop.root / "lineage.html").read_text()


def test_a_column_is_neither_masked_nor_stopped_once_a_run_failed_without_the_mapping(shop):
    shop.run(success=False)
    assert UNMASKED in shop.cli("down", "public.customers.ssn").stdout
    assert UNMASKED in shop.cli("up", "raw.customers.ssn").stdout
    walk = json.loads(shop.cli("down", "public.customers.ssn", "--format", "json").stdout)
    assert not any(node["masked"] for node in walk["nodes"])
    town = shop.cli("down", "public.customers.town").stdout
    assert ADDED in town
    assert "stops" not in town
    assert "dropped by" not in page(shop)


def test_diff_names_what_it_did_not_judge(shop):
    shop.run(success=False)
    shown = shop.cli("diff").stdout
    assert UNMASKED in shown
    assert ADDED in shown


def test_a_column_that_only_the_failed_run_has_is_found(shop):
    shop.run(success=False, tables={"customers": ["id", "ssn", "town", "phone"]}, **MASK)
    done = shop.cli("down", "public.customers.phone")
    assert "Only a run that failed has shop.public.customers.phone" in done.stderr
    assert "dw.raw.customers.phone  copied  failed" in done.stdout


def test_a_failed_run_like_the_last_complete_one_adds_no_gap(shop):
    shop.run(success=False, **MASK)
    assert "gap" not in shop.cli("down", "public.customers.*").stdout
    assert "stops: dropped by mapping mask" in shop.cli("down", "public.customers.town").stdout
    assert shop.cli("diff").stdout == "No changes.\n"


def test_check_and_the_labels_claim_no_mask_that_a_failed_run_lacked(shop):
    shop.configure(labels=[{"dataset": "shop.*", "column": "ssn", "labels": {"pii": True}}])

    def masked():
        answers = shop.cli("list", "--columns"), shop.cli("down", "public.customers.ssn")
        return {"pii:true (masked)" in text for text in (*(a.stdout for a in answers), page(shop))}

    shop.run(success=False, **MASK)
    assert "no gaps" in shop.cli("check").stdout
    assert masked() == {True}
    shop.run(success=False)
    found = shop.cli("check", status=1).stdout
    assert UNMASKED in found
    assert ADDED in found
    assert masked() == {False}
