"""Labels from dbt's `meta` and `tags`."""

import json

import pytest

from meltano_lineage.sources.dbt.labels import labels_of

POLICY = {"name": "no-pii", "label": "pii", "never_in": ["label:tier:public"]}


def labels(project, node):
    return json.loads(project.cli("list", node, "--format", "json").stdout)["nodes"][0]["labels"]


@pytest.mark.parametrize(
    "marked",
    [{"meta": {"pii": True}}, {"config": {"meta": {"pii": True}}}, {"config": {"tags": "pii"}}],
)
def test_a_column_of_a_source_is_followed_to_a_labelled_model(dbt, marked):
    project = dbt.with_lineage(policies=[POLICY])
    people = dbt.source("people", columns={"SSN": {"name": "SSN", **marked}})
    public = {"meta": {"tier": "public"}, "tags": ["daily"]}
    dbt.node("mart", "select ssn as code from dw.raw.people", people, config=public)
    dbt.run("run")
    assert labels(project, "mart.code") == {"pii": "true", "tier": "public", "daily": "true"}
    assert "reaches: dw.main.mart.code" in project.cli("audit", status=1).stdout


@pytest.mark.parametrize(
    ("model", "verdict"),
    [({}, "reaches: dw.main.mart.ssn\n"), ({"language": "python"}, "untraced: dw.main.mart\n")],
)
def test_a_label_holds_where_the_columns_are_not_known(dbt, model, verdict):
    project = dbt.with_lineage(policies=[POLICY])
    people = dbt.source("people", columns={"ssn": {"name": "ssn", "tags": ["pii"]}})
    dbt.node("mart", "select * from dw.raw.people", people, meta={"tier": "public"}, **model)
    dbt.run("run")
    assert verdict in project.cli("audit", status=1).stdout


def test_an_exposure_may_show_any_column_of_its_models(dbt):
    project = dbt.with_lineage(policies=[POLICY | {"never_in": ["*board"]}])
    people = dbt.source("people", meta={"pii": True})
    dbt.exposure("board", dbt.node("mart", "select ssn from dw.raw.people", people))
    dbt.run("run")
    assert "1 violation, 1 untraced." in project.cli("audit", status=1).stdout


def test_only_plain_words_leave_meta():
    plain = {"tier": "gold", "level": 3, "class": "highly confidential", "is_key": True}
    withheld = {
        "owner": "ann@example.com",
        "note": "Ask the finance team before you change this",
        "link": "https://wiki.example.com/x?t=1",
        "password": "hunter",
        "header": "sk_live_4eC39HqLyjWDarjtT1zdp7dc",
        "example": "078-05-1120",
        "account": 123456789,
        "kinds": ["a"],
    }
    meta = plain | withheld | {"nested": {"a": "b"}, "a key of free text": True}
    shown = {key: str(value).lower() for key, value in plain.items()}
    assert {tag.key: tag.value for tag in labels_of((), meta)} == shown
    assert {t.key: t.value for t in labels_of((), meta, "c")} == shown | dict.fromkeys(withheld, "")
