import gzip
import json
import re
import subprocess

import pytest

from tests.dbt.conftest import Dbt
from tests.support.environment import CHECKOUT, require_program
from tests.support.events import assert_valid
from tests.support.graphs import dataset, event, save
from tests.support.recordings import Recording, cli

HOSTILE = '<b>"x"</b>|\\`\x1b[2J\n&lt;'


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-mapper", tmp_path)


def answer(done):
    return json.loads(done.stdout)


def test_down_shows_each_hop_and_where_a_column_stops(shop):
    shown = shop.cli("down", "public.customers.email", "ssn", "--verbose").stdout
    assert (
        "raw.customers.email_hash  masked: md5(email)  [dev.tap-postgres-to-target-postgres"
        in shown
    )
    assert "logs/meltano.jsonl, line 3" in shown
    assert "the config of mapping mask-pii" in shown
    assert "stops: not selected" in shown


def test_a_dropped_column_names_its_mapping(shop):
    shop.edit(
        lambda c: c["plugins"]["mappers"][0]["mappings"][0]["config"]["stream_maps"][
            "public-customers"
        ].pop("email_hash")
    )
    assert "stops: dropped by mapping mask-pii" in shop.cli("down", "email").stdout


def test_labels_are_tags_and_select_nodes(shop, outside):
    shop.configure(
        labels=[
            {"column": "EMAIL", "labels": {"pii": True}},
            {"dataset": "*.raw.*", "labels": {"layer": "raw"}},
        ]
    )
    nodes = answer(shop.cli("down", "--label", "pii:true", "--format", "json"))["nodes"]
    assert [(n["field"], n["masked"], n["labels"]) for n in nodes] == [
        ("email", False, {"pii": "true"}),
        ("email_hash", True, {"pii": "true", "layer": "raw"}),
    ]
    assert len(answer(shop.cli("list", "--label", "layer", "--format", "json"))["nodes"]) == 3
    assert "pii:true" in shop.cli("down", "--label", "pi", status=2).stderr
    assert_valid(shop.events(), outside)


def test_list(shop):
    listed = answer(shop.cli("list", "--format", "json"))
    assert (len(listed["nodes"]), len(listed["edges"])) == (6, 3)
    assert {(node["kind"], node["field"]) for node in listed["nodes"]} == {("dataset", None)}
    assert "raw.customers.email_hash  string" in shop.cli("list", "raw.customers").stdout


def test_saved_files_give_the_same_answer_with_no_project_and_merge(shop, tmp_path):
    question = ("down", "public.customers.email", "--format", "json")
    shop.cli("-o", tmp_path / "ours.json")
    assert cli("--load", "ours.json", *question, cwd=tmp_path).stdout == shop.cli(*question).stdout
    mart = dataset(
        "mart", namespace="postgres://127.0.0.1:5432", key=["logs_dwh_a.raw.customers.email_hash"]
    )
    save(tmp_path / "theirs.json", [event("spark", [], [mart])])
    merged = cli(
        *question, "--load", "ours.json", "--load", f"file://{tmp_path}/their*", cwd=tmp_path
    )
    assert answer(merged)["nodes"][-1]["name"] == "mart"


EVENTS = [event("one", ["a"], ["b"]), event("two", ["b"], ["c"])]
LINES = "\n".join(map(json.dumps, EVENTS))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.json", ("\ufeff\n" + LINES.replace("\n", "\r\n\r\n")).encode()),
        ("array.json", json.dumps(EVENTS).encode()),
        ("indented[1].txt", "".join(json.dumps(each, indent=2) for each in EVENTS).encode()),
        ("packed.json.gz", gzip.compress(LINES.encode())),
    ],
)
def test_event_files_as_people_have_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert (
        cli("down", "a", "--load", tmp_path / name).stdout == "a  db\n└─ b  [one]\n   └─ c  [two]\n"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES + '\n{"eventTime": 3', "line 3"),
        ('{"event": "a log line"}', "eventTime"),
        ("name,age", "not UTF-8 JSON"),
        ("[" * 100_000, "JSON"),
    ],
    ids=range(4),
)
def test_a_file_that_is_not_events_is_named(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    assert re.search(
        f"bad.json.*{message}", cli("list", "--load", tmp_path / "bad.json", status=1).stderr
    )
    assert "missing.json" in cli("list", "--load", tmp_path / "missing.json", status=1).stderr


def test_a_failed_run_and_a_run_of_fewer_streams_erase_nothing(tmp_path):
    shop = Recording.copy("v4-sdk-incremental", tmp_path)
    lines = shop.log.read_text().splitlines(keepends=True)
    _, second, third, fourth = (n for n, line in enumerate(lines) if "is active" in line)
    fewer = [line for line in lines[second:third] if "orders" not in line]
    failed = [line.replace('"success": true', '"success": false') for line in lines[third:fourth]]
    shop.log.write_text("".join(lines[:second] + fewer + failed))
    assert "raw.orders.total" in shop.cli("down", "public.orders.total").stdout
    assert shop.cli("diff").stdout == "No changes.\n"


def test_diff_of_the_last_two_runs_and_of_their_files(tmp_path):
    shop = Recording.copy("v4-sdk-incremental", tmp_path)
    lines = shop.log.read_text().splitlines(keepends=True)
    _, second, third, _ = (n for n, line in enumerate(lines) if "is active" in line)
    shop.log.write_text("".join(lines[:second]))
    shop.cli("-o", "old.json")
    maps = {"public-customers": {"mail": "email", "email": "__NULL__"}}
    shop.edit(lambda config: config["plugins"]["extractors"][0]["config"].update(stream_maps=maps))
    renamed = [line.replace(" email, ", " mail, ") for line in lines[second:third]]  # In INSERTs.
    shop.log.write_text("".join(lines[:second] + renamed))
    shop.cli("-o", "new.json")
    shown = "BREAKING  logs_dwh_a.raw.customers.email: renamed to mail\n1 change, 1 breaking.\n"
    assert (
        shop.cli("diff", status=1).stdout
        == shop.cli("diff", "old.json", "new.json", status=1).stdout
        == shown
    )
    assert answer(shop.cli("diff", "--format", "json", status=1))["changes"][0]["new"] == "mail"
    assert "| **Breaking** |" in shop.cli("diff", "--format", "markdown", status=1).stdout
    shop.cli("diff", "old.json", status=2)


@pytest.fixture
def hostile(tmp_path):
    output = dataset(HOSTILE, [HOSTILE], **{HOSTILE: ["a.x"]})
    return save(tmp_path / "hostile.json", [event(HOSTILE, ["a"], [output])])


def test_names_stay_text(hostile, tmp_path):
    def shown(form):
        return cli("down", "a.x", "--load", hostile, "--format", form).stdout

    assert len(shown("tree").splitlines()) == 2
    assert json.loads(shown("json"))["nodes"][1]["field"] == HOSTILE
    assert not re.search("<b>|`|&lt;", shown("mermaid"))
    table = cli(
        "diff", hostile, save(tmp_path / "none.json", []), "--format", "markdown", status=1
    ).stdout
    assert not re.search("<b>|`", table)
    assert {line.count("|") for line in table.splitlines()[2:]} == {5}
    assert "\x1b" not in "".join(map(shown, ("tree", "json", "mermaid", "dot"))) + table


def test_graphviz_draws_names_as_they_are(hostile):
    dot = cli("down", "a.x", "--load", hostile, "--format", "dot").stdout
    drawn = subprocess.run(
        [require_program("dot"), "-Tjson"], input=dot, text=True, capture_output=True, check=True
    )
    texts = [
        step.get("text") for item in json.loads(drawn.stdout)["objects"] for step in item["_ldraw_"]
    ]
    assert texts.count('<b>"x"</b>|\\`\\x1b[2J\\n&lt;') == 2


def test_the_documented_python_api(shop, monkeypatch, capsys):
    monkeypatch.chdir(shop.root)
    dbt = Dbt(shop.root / "dbt")
    dbt.held = {dbt.node("one", "select 1 as id"): ["id"]}
    dbt.work("docs")
    dbt.target.rename(shop.root / "target")
    for example in re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/api.md").read_text(), re.DOTALL
    ):
        exec(example, {})
    assert "email_hash masked md5(email)" in capsys.readouterr().out
