"""`audit`, from a run's record through SQL to a mart."""

import json

import pytest

from tests.support.events import assert_valid
from tests.support.loads import POSTGRES, Loads
from tests.support.recordings import cli
from tests.support.repository import Repository

SSN = "shop.public.customers.ssn"
POLICY = {"name": "no-pii", "label": "pii:true", "never_in": ["*.marts.*"], "unless": "masked"}
TEXT = {"type": "string"}
PROFILE = {"type": "object", "properties": {"ssn": TEXT, "town": TEXT}}
LONG = " || ".join(["(town || id)"] * 20)
NESTED = {"tables": {"customers": {"id": TEXT, "profile": PROFILE}}}
FLATTENED = {"settings": POSTGRES | {"flattening_enabled": True, "flattening_max_depth": 1}}


def mapping(**columns):
    return {"mapping": {"stream_maps": {"public-customers": columns}}}


@pytest.fixture
def shop(tmp_path):
    return with_mart(Loads.create(tmp_path / "shop"))


def with_mart(shop, columns="*", column="ssn", **policy):
    (shop.root / "sql").mkdir(exist_ok=True)
    statement = f"create table marts.people as select {columns} from raw.customers"
    (shop.root / "sql/people.sql").write_text(statement)
    folder = {"path": "sql", "dialect": "postgres", "namespace": "postgres://db:5432"}
    shop.configure(
        sql=[folder | {"database": "dw"}],
        labels=[{"dataset": "shop.*", "column": column, "labels": {"pii": True}}],
        policies=[POLICY | policy],
    )
    return shop


def audited(shop, status, *options):
    return json.loads(shop.cli("audit", "--format", "json", *options, status=status).stdout)


def violations(shop):
    found = audited(shop, 1)["violations"]
    return [(each["kind"], each["target"]["field"]) for each in found]


def proofs(shop):
    return [proof["reason"] for proof in audited(shop, 0)["policies"][0]["proofs"]]


def test_a_violation_has_its_path_and_event_files_give_the_same(shop, tmp_path, outside):
    shop.run()
    [violation] = (found := audited(shop, 1))["violations"]
    assert (violation["policy"], violation["kind"]) == ("no-pii", "reaches")
    assert violation["source"]["labels"] == violation["target"]["labels"] == {"pii": "true"}
    assert [f"{node['name']}.{node['field']}" for node in violation["path"]] == [
        SSN,
        "dw.raw.customers.ssn",
        "dw.marts.people.ssn",
    ]
    assert_valid(shop.events(), outside)
    shop.cli("-o", file := tmp_path / "events.json")
    assert audited(shop, 1, "--load", file) == found
    variables = {"LINEAGE_POLICIES": json.dumps([POLICY])}
    assert "1 violation." in cli("audit", "--load", file, cwd="/", env=variables, status=1).stdout


@pytest.mark.parametrize(
    ("run", "columns", "proof"),
    [
        ({"without": ["ssn"]}, "*", "not selected"),
        (mapping(ssn="__NULL__"), "*", "dropped by mapping mask"),
        (mapping(ssn="md5(ssn)"), "*", "arrives only masked"),
        ({}, "md5(ssn) as ssn", "arrives only masked"),
        ({}, "id", "goes only to dw.raw.customers.ssn"),
        (NESTED | FLATTENED, "profile__town", "goes only to dw.raw.customers.profile__ssn"),
        (
            {"tables": {"customers": {"profile": PROFILE | {"properties": {"town": TEXT}}}}}
            | {"entry": {"unselected_fields": ["profile.ssn"]}},
            "*",
            "not selected",
        ),
    ],
)
def test_a_pass_has_its_proof(shop, run, columns, proof):
    with_mart(shop, columns).run(**run)
    assert proofs(shop) == [proof]


@pytest.mark.parametrize(
    ("run", "columns", "expected"),
    [
        (mapping(hash="md5(ssn)"), "coalesce(hash, ssn) as key", ("reaches", "key")),
        ({"mapping": {}, "mapper": "mapper-secret"}, "id", ("untraced", None)),
        ({"mapping": {}, "mapper": "mapper-renaming"}, "id", ("untraced", None)),
        ({"loader": "target-unheard-of"}, "id", ("untraced", None)),
        ({}, "nonsense", ("untraced", None)),
        (NESTED, "profile", ("reaches", "profile")),
        (NESTED, "profile ->> 'town' as town", ("untraced", "town")),
        (NESTED | FLATTENED, "*", ("reaches", "profile__ssn")),
    ],
)
def test_it_fails_closed(shop, run, columns, expected):
    with_mart(shop, columns).run(**run)
    assert violations(shop) == [expected]


def test_all_of_a_labelled_json_column_is_labelled(shop):
    with_mart(shop, "profile ->> 'town' as town", column="profile").run(**NESTED)
    assert violations(shop) == [("reaches", "town")]


def test_a_field_that_the_schema_does_not_list_is_labelled_by_its_path(shop):
    with_mart(shop, column="profile.ssn").run(tables={"customers": {"profile": {"type": "object"}}})
    assert violations(shop) == [("reaches", "profile")]


def test_a_rule_may_match_the_columns_of_a_stream_that_has_none_known(shop):
    with_mart(shop, "id").run(entry={"selected": False}, taken=["customers"])
    assert violations(shop) == [("untraced", None)]


def test_without_unless_a_mask_is_no_excuse(shop):
    with_mart(shop, unless=None).run(**mapping(ssn="md5(ssn)"))
    assert "reaches: dw.marts.people.ssn (masked)" in shop.cli("audit", status=1).stdout


def test_what_is_left_behind_counts_and_is_named(shop):
    shop.run()
    shop.run(without=["ssn"])
    assert violations(shop) == [("reaches", "ssn")]
    with_mart(shop, "id").run(deselected=["customers"])
    assert "dw.raw.customers: left behind" in shop.cli("audit").stdout
    shown = with_mart(shop, never_in=["*.raw.*"]).cli("audit", status=1).stdout
    assert "dw.raw.customers.ssn (left behind" in shown


def test_a_view_says_that_its_origin_is_not_known(shop):
    shop.run(without=["ssn"], entry={"is_view": True})
    said = "shop.public.customers is a view, so its origin is not known."
    assert said in shop.cli("up", "people.town").stdout
    assert said in (shown := shop.cli("audit").stdout)
    assert shown.endswith("No violation, but 1 thing could not be judged.\n")


def test_a_failed_run_is_not_judged(shop):
    shop.run(without=["ssn"])
    shop.run(without=["ssn"], success=False)
    assert "did not complete" in audited(shop, 0)["notes"][0]["reason"]


def test_a_failed_run_may_have_loaded_what_it_selected(shop):
    with_mart(shop, "id", never_in=["*.raw.*"]).run(without=["ssn"])
    shop.run(success=False, taken=["customers"])
    assert violations(shop) == [("untraced", "ssn")]


def test_a_table_that_is_left_behind_with_unknown_columns_may_hold_anything(shop):
    tables = {"customers": ["id", "ssn"], "orders": ["id", "ssn"]}
    with_mart(shop, "id", never_in=["*.raw.*"])
    shop.run(tables=tables, deselected=["customers"], mapping={}, mapper="mapper-secret")
    shop.run(tables=tables, deselected=["orders"], without=["ssn"])
    assert violations(shop) == [("untraced", None)]
    shop.cli("forget", "raw.orders")
    assert proofs(shop) == ["not selected"]


def test_the_labels_setting_applies_to_event_files(tmp_path):
    shop = Loads.create(tmp_path)
    for name, without in (("old.json", ["ssn"]), ("new.json", [])):
        shop.run(without=without)
        shop.cli("-o", name)
    with_mart(shop, never_in=["*.raw.*"])
    assert audited(shop, 0, "--load", "old.json")["policies"][0]["proofs"]
    assert audited(shop, 1, "--load", "new.json")["violations"][0]["target"]["field"] == "ssn"
    assert "breaks the policy" in shop.cli("diff", "old.json", "new.json", status=1).stdout


def test_a_model_that_is_not_compiled_may_read_any_table(tmp_path):
    shop = Repository.create(tmp_path)
    labels = [{"dataset": "shop.*", "column": "town", "labels": {"pii": True}}]
    shop.configure(labels=labels, policies=[POLICY | {"never_in": ["*.spending"]}])
    shop.cli("audit", "--planned")
    shop.write({"models/spending.sql": "select town from {{ source('raw', 'customers') }}"})
    [violation] = audited(shop, 1, "--planned")["violations"]
    assert (violation["kind"], violation["target"]["name"]) == ("untraced", "dwh.marts.spending")
    found = json.loads(shop.cli("unused", "--planned", "--format", "json").stdout)
    assert found["nodes"] == []
    assert "models/spending.sql" in found["notes"][0]


@pytest.mark.parametrize(
    ("policy", "status", "message"),
    [
        ({"label": "pii:ture"}, 2, "There are: pii:true."),
        ({"never_in": ["*.marts.*", "marts"]}, 2, "No dataset matches `marts`"),
        ({"never_in": ["label:public"]}, 2, "No dataset matches `label:public`"),
        ({"never_in": []}, 1, "never_in"),
        ({"never_in": "*.marts.*"}, 1, "never_in"),
        ({"unless": "hashed"}, 1, "unless"),
        ({"unles": "masked"}, 1, "unles"),
    ],
)
def test_a_policy_that_checks_nothing_is_an_error(shop, policy, status, message):
    with_mart(shop, **policy).run()
    done = shop.cli("audit", status=status)
    assert (message in done.stderr, done.stdout) == (True, "")


def test_no_policy_and_a_repeated_name_are_errors(shop):
    shop.run()
    shop.configure()
    assert "There is no policy" in shop.cli("audit", status=2).stderr
    shop.configure(policies=[POLICY, POLICY])
    assert "Two policies are called `no-pii`" in shop.cli("audit", status=1).stderr


def test_taking_the_mapping_out_of_a_job_is_breaking(shop):
    shop.run(**mapping(ssn="__NULL__"))
    shop.cli("-o", "old.json")
    shop.run()
    shop.cli("-o", "new.json")
    done = shop.cli("diff", "old.json", "new.json", "--format", "json", status=1)
    assert [
        (c["change"], c["node"]["name"], c["node"]["labels"], c["breaking"], c["policies"])
        for c in json.loads(done.stdout)["changes"]
    ] == [
        ("added", "dw.marts.people", {"pii": "true"}, True, ["no-pii"]),
        ("added", "dw.raw.customers", {"pii": "true"}, False, []),
    ]
    assert f"breaks the policy no-pii: {SSN} reaches" in shop.cli("diff", status=1).stdout
    assert shop.cli("diff", "new.json", "new.json").stdout == "No changes.\n"
    assert "Not judged: No dataset" in with_mart(shop, never_in=["x"]).cli("diff").stdout


def test_a_table_in_another_schema_has_moved(shop):
    shop.run(deselected=["orders"])
    shop.run(deselected=["orders"], settings=POSTGRES | {"default_target_schema": "new"})
    assert shop.cli("diff", status=1).stdout.splitlines() == [
        "BREAKING  dw.raw.customers: moved to dw.new.customers",
        "            touches dw.marts.people",
        "1 change, 1 breaking.",
    ]


@pytest.mark.parametrize("unless", ["masked", None])
@pytest.mark.parametrize(
    "columns",
    [
        "count(ssn) as n",
        "COUNT (distinct ssn) + 1 as n",
        "sum(id) / count(ssn) as n",
        "count(ssn) over () as n",
        "count(distinct md5(ssn)) || max(md5(town)) as n",
        "md5(c::text) as n from (select count(ssn) as c from raw.customers) t union select id",
        f"max({LONG}) || count(ssn) as n",
        f"count(ssn || {LONG}) as n",
    ],
    ids=lambda columns: columns[:24],
)
def test_a_count_carries_no_value(shop, columns, unless):
    with_mart(shop, columns, unless=unless).run()
    assert proofs(shop) == ["goes only to dw.raw.customers.ssn"]
    shown = shop.cli("up", "people.n").stdout.splitlines()
    assert "pii" not in shown[0]
    assert "aggregated" in shown[1]


@pytest.mark.parametrize(
    "columns",
    [
        "max(ssn) as n",
        "count(ssn) || max(ssn) as n",
        "count(ssn) || max(md5(ssn)) as n",
        "count(ssn) as n from raw.customers union all select md5(ssn)",
        'count(id) || max("digest"(ssn)) as n',
        f"count(id) || max({LONG}) || max(md5(ssn)) as n",
        f"count({LONG}) || max(md5(ssn)) as n",
    ],
    ids=lambda columns: columns[:24],
)
def test_a_count_hides_no_other_way(shop, columns):
    with_mart(shop, columns, unless=None).run()
    assert violations(shop) == [("reaches", "n")]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("count(town)", "max(town)", "unmasked"),
        ("max(town)", "count(town)", "masked"),
        ("md5(town)", "count(town)", "masked"),
        ("count(town)", "max(id)", "rewired"),
    ],
)
def test_diff_tells_a_count_from_a_value(shop, old, new, change):
    shop.run()
    for name, value in (("old.json", old), ("new.json", new)):
        with_mart(shop, f"{value}::text as n").cli("-o", name)
    done = shop.cli("diff", "old.json", "new.json", "--format", "json", status=None)
    assert [each["change"] for each in json.loads(done.stdout)["changes"]] == [change]
    assert done.returncode == (change == "unmasked")


@pytest.mark.parametrize("now", ["md5(ssn)", "town", "'none'"])
@pytest.mark.parametrize("success", [True, False])
def test_rows_from_before_a_mask_are_untraced_until_they_are_forgotten(shop, outside, now, success):
    shop.run(**mapping(ssn=now))
    shop.run(success=success, taken=["customers"])
    shop.run(**mapping(ssn=now))
    shop.run(**mapping(ssn=now))
    [violation] = audited(shop, 1)["violations"]
    assert (violation["kind"], violation["target"]["name"]) == ("untraced", "dw.marts.people")
    assert "`forget dw.raw.customers.ssn`" in violation["gap"]["fix"]
    walk = shop.cli("down", SSN).stdout
    assert f"An earlier run loaded {SSN}" in walk
    assert "(masked)" not in walk
    assert f"An earlier run loaded {SSN}" in shop.cli("check", status=None).stdout
    assert_valid(shop.events(), outside)
    shop.cli("forget", "raw.customers.*")
    assert audited(shop, 0)["notes"] == []
    shop.run(**mapping(ssn=now))
    assert "earlier run" not in shop.cli("down", SSN).stdout


def test_clear_rows_stay_in_a_column_that_is_masked_and_then_left_behind(shop):
    shop.run()
    shop.run(**mapping(ssn="md5(ssn)"))
    shop.run(without=["ssn"])
    assert violations(shop) == [("untraced", "ssn")]
    shop.cli("forget", "raw.customers.ssn")
    assert proofs(shop) == ["not selected"]


def test_another_hash_leaves_no_clear_rows(shop):
    shop.run(**mapping(ssn="md5(ssn)"))
    shop.run(**mapping(ssn="sha256(ssn)"))
    assert proofs(shop) == ["arrives only masked"]


def test_a_renamed_source_column_asks_for_no_rows_to_be_deleted(shop):
    shop.run()
    shop.run(tables={"customers": ["id", "SSN", "city"]}, **mapping(ssn="SSN", town="city"))
    listed = shop.cli("check", status=None).stdout
    assert listed.count("An earlier run loaded") == listed.count("unless they may stay") == 1


def test_the_change_that_adds_a_mask_is_not_breaking_and_is_told_what_remains(tmp_path):
    def mask_town(mapper):
        mapper["mappings"][0]["config"]["stream_maps"]["public-customers"]["town"] = "md5(town)"

    project = Repository.create(tmp_path / "shop")
    project.configure(
        labels=[{"dataset": "shop.*", "column": "town", "labels": {"pii": True}}], policies=[POLICY]
    )
    loads = Loads(project.root)
    loads.log.parent.mkdir()
    loads.run(settings=POSTGRES | {"host": "dwh.internal", "database": "dwh"})
    project.edit(lambda tap: tap["config"].update(host="db"), "extractors")
    project.edit(
        lambda c: c["plugins"]["utilities"][1]["config"].update(log_files=[str(loads.log)])
    )
    project.snapshot()
    project.edit(mask_town, "mappers")
    assert list(project.plan()[0]) == [("masked", "raw.customers.town")]
    [violation] = audited(project, 1, "--planned")["violations"]
    assert "where the changed job has run, and commit a new snapshot" in violation["gap"]["fix"]
