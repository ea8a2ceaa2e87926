"""A mapper refuses a config that plainly misses what it withholds, and runs every sound one."""

import io
import json
import random
import re
import subprocess

import pytest
import yaml
from meltano_lineage_mappers.lineage import StreamMapPlanner
from meltano_lineage_mappers.pipe import Pipe
from meltano_lineage_mappers.rename import RenamePlanner

from meltano_lineage.errors import LineageError
from meltano_lineage.singer.streammaps.spelling import is_slip, is_stream_slip
from tests.support.mapping import record, run, schema
from tests.support.meltano import BIN

TEXT = {"type": "string"}
GEO = {"type": "object", "properties": {"lat": TEXT}}
COLUMNS = {
    **dict.fromkeys(("id", "name", "email", "country", "address1", "PhoneNumber"), "string"),
    "address": {"type": "object", "properties": {"street": TEXT, "geo": GEO}},
    "lines": {"type": "array", "items": {"type": "object", "properties": {"card": TEXT}}},
    "extra": "object",
}
ROW = dict.fromkeys(("id", "name", "email", "country"), "SECRET")
FLAT = "flattening_enabled: true, flattening_max_depth"


def messages(stream):
    return schema(COLUMNS, stream, ["id"]), record(ROW, stream)


def refusal(config, lines, planner=StreamMapPlanner):
    """The error, which comes before any output."""
    output = io.BytesIO()
    with pytest.raises(LineageError) as caught:
        Pipe(planner(config)).run(io.BytesIO("\n".join(map(json.dumps, lines)).encode()), output)
    assert output.getvalue() == b""
    assert "SECRET" not in str(caught.value)
    return str(caught.value)


def maps(text):
    """`entries` or `entries; other settings`, in YAML."""
    entries, _, settings = text.partition(";")
    return yaml.safe_load(f"{{stream_maps: {{{entries}}}, {settings}}}")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("'*': {email: null}, customers: {name: name.upper()}", "`*` drops `email`, but can never"),
        ("'*': {email: md5(email)}, 'cust*': {}", "`*` masks `email`"),
        ("'*': {email: 'email[:2]'}, customers: {}", "`*` masks `email`"),
        ("'*': {__filter__: country != 'SECRET'}, customers: {}", "`*` filters rows"),
        ("'*': {__else__: null, id: id}, customers: {}", "`*` drops the columns"),
        ("'cust*': null, '*': {}", "`cust*` removes a stream"),
        ("customers: {email: null}, '*': {email: email.lower()}", "`customers` drops `email`"),
        ("customers: {__filter__: name}, '*': {__filter__: id}", "`customers` filters rows"),
        ("Customers: {email: null}", "Write it as `customers`"),
        ("customer: {email: null}", "Write it as `customers`"),
        ("custmers: null", "Write it as `customers`"),
        ("'Cust*': {__filter__: country}", "Write it as `customers`"),
        ("public-customers: {email: null}", "Write it as `customers`"),
        ("customers: {emial: null}", "spelt `email`"),
        ("customers: {emal: null}", "spelt `email`"),
        ("customers: {emails: null}", "spelt `email`"),
        ("customers: {phone_number: null}", "spelt `PhoneNumber`"),
        ("'*': {Email: null}", "spelt `email`"),
        ("'*': {emial: null}", "spelt `email`"),
        ("customers: {Email: md5(email)}", "masks `Email`"),
        ("customers: {emial: \"'SECRET'\"}", "masks `emial`"),
        ("customers: {address.street: null}", "inside `address`"),
        ("customers: {address.street: \"'SECRET'\"}", "inside `address`"),
        ("'*': {address__street: null}", "inside `address`"),
        ("customers: {lines.card: null}", "inside `lines`"),
        ("customers: {extra.token: null}", "inside `extra`"),
        (f"customers: {{address.street: null}}; {FLAT}: 1", "spelt `address__street`"),
        (f"customers: {{address__stret: null}}; {FLAT}: 1", "spelt `address__street`"),
        (f"customers: {{address__geo__lat: null}}; {FLAT}: 1", "inside `address`"),
        ("customers: {__filter: country != 'SECRET'}", "as `__filter__`"),
        ("customers: {__fitler__: name}", "as `__filter__`"),
        ("customers: {filter: country != 'SECRET'}", "as `__filter__`"),
        ("customers: {id: id, __else_: null}", "as `__else__`"),
        ("orders: {}, _else_: null", "as `__else__`"),
        ("customers: {__alias__: people}, people: {email: null}", "only the new name"),
        ("'*': {email: null}, copy: {__source__: customers}", "not in the copy `copy`"),
        ("orders: {}; customers: {email: null}", "`customers` is not a setting"),
        ("orders: {}; customers: null", "`customers` is not a setting"),
        ("; stream_map_config: {stream_maps: {}}", "inside `stream_map_config`"),
        ("customers: {email: md5('$SALT' + email)}", "Meltano 3 expands no variable"),
        ("a: {b: md5(config.s + b)}; stream_map_config: {s: '${SALT}'}", "name of a variable"),
        ("customers: {email: md5('' + email)}", "hashes with an empty text"),
        ("customers: {email: \"md5(email + '') if email else None\"}", "with an empty text"),
        ("customers: {email: md5(config.get('salt') + email)}", "`salt` of"),
    ],
)
def test_a_plain_miss_is_refused(config, said):
    assert said in refusal(maps(config), messages("customers"))


@pytest.mark.parametrize("salt", ["", None])
@pytest.mark.parametrize(
    "expression",
    [
        *("md5(config['salt'] + email)", "sha256(f'{email}{config.salt}')"),
        *("md5(config.get('salt', '') + email)", "md5(''.join([config['salt'], email]))"),
        "fake.seed_instance(config['salt'] + email) and fake.email()",
    ],
)
def test_an_empty_salt_is_refused(expression, salt):
    config = {"stream_maps": {"*": {"email": expression}}, "stream_map_config": {"salt": salt}}
    assert "`salt` of `stream_map_config`, which is empty" in refusal(config, [])


@pytest.mark.parametrize("stream", ["public-customers", "shop-public-Customers", "crm.customers"])
def test_an_entry_without_the_schema_is_refused(stream):
    config = maps("customers: {email_hash: md5(email), email: null}")
    assert f"Write it as `{stream}`" in refusal(config, messages(stream))


@pytest.mark.parametrize(
    "config",
    [
        "orders: {email: null}, audit: null",
        "customer_notes: {email: null}, customers2: null, old_customers: null",
        "customer: {ssn: null}",
        "customer: {email: null}, customers: {}",
        "Customers: {name: name.upper()}",
        "'*': {ssn: null, _id: null, county: null, emails: null, a.b: null, address.zip: null}",
        "customers: {full_name: name, ssn: null, address2: null, email2: null, county: null}",
        "customers: {email_hash: md5(email), _id: md5(id), names: \"'x'\", Name: name.title()}",
        "customers: {Email: md5(email), email: null}",
        "customers: {emial: null, email: email}",
        "customers: {address.street: null, address: null}",
        "customers: {address__street: \"address and address['street'][:3]\"}",
        "customers: {filter: name, __else__: null, Email: null}",
        "'*': {email: null}, customers: {email: null, name: name.upper()}",
        "'*': {email: null}, customers: {email: email}",
        "'*': {email: null}, customers: {__else__: null, name: name}",
        "'*': {ssn: null, name: name.strip(), source: \"'crm'\"}, customers: {}",
        "'*': {__filter__: not deleted}, customers: {}",
        "'*': {__filter__: not name}, customers: {__filter__: 'True'}",
        "'*': null, customers: {}",
        "'*': null, 'cust*': {}",
        "customers: {email: null}, '*': {email: md5(email)}",
        "people: null, customers: {__alias__: people}",
        "customers: {email: null}, mails: {__source__: customers}",
        f"customers: {{address__geo: null, address__geo__lat: null}}; {FLAT}: 2",
        f"customers: {{address.street: null, address__street: null}}; {FLAT}: 1",
        "customers: {email: md5((email or '') + name), name: \"md5(''.join([name, id]))\"}",
        "customers: {email: \"md5(email or config['none'])\"}; stream_map_config: {none: ''}",
        "customers: {email: \"md5(config.get('salt', 'x') + email)\"}",
        "; batch_config: {encoding: {format: jsonl}}",
    ],
)
def test_a_sound_config_runs(config):
    assert run(maps(config), *messages("customers")).records()


def test_a_stream_that_has_arrived_is_no_slip_for_another():
    config = maps("orders: {email: null}")
    assert len(run(config, *messages("orders"), *messages("order")).records()) == 2
    assert "an entry of its own" in refusal(config, [*messages("order"), *messages("orders")])


def test_a_hidden_drop_counts_where_the_schema_declares_nothing():
    assert "drops `email`" in refusal(maps("'*': {email: null}, users: {}"), [schema({})])


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("column_case: snake_case, columns: {'*': {phone_number: null}}", "spelt `PhoneNumber`"),
        ("column_case: upper, columns: {public-customers: {EMAIL: null}}", "spelt `email`"),
        ("columns: {'*': {mail: null}, public-customers: {email: mail}}", "new name of `email`"),
        ("columns: {customers: {email: null}}", "Write it as `public-customers`"),
        ("columns: {'*': {address.street: null}}", "inside `address`"),
        ("columns: {people: {email: null}}, streams: {public-customers: people}", "new name"),
        ("streams: {customers: null}", "Write it as `public-customers`"),
        ("streams: {'public-c*': null, '*': all}", "can never apply"),
        ("columns: {'*': {ssn: null}, orders: {email: null}}, streams: {audit: null}", None),
        ("columns: {'*': {email: null}, public-customers: {email: email}}", None),
        ("columns: {'*': {mail: null}, public-customers: {email: mail, mail: null}}", None),
        ("columns: {customers: {email: null}, public-customers: {}}", None),
        ("streams: {public-customers: people, '*': null}", None),
        ("streams: {public-customers: customers, customers: null}", None),
    ],
)
def test_mapper_rename(config, said):
    config, lines = yaml.safe_load(f"{{{config}}}"), messages("public-customers")
    if said:
        assert said in refusal(config, lines, RenamePlanner)
    else:
        assert run(config, *lines, planner=RenamePlanner).records()


@pytest.mark.parametrize(("mapping", "status"), [("hide", 1), ("observe", 0)])
def test_stream_maps_beside_the_config_of_a_mapping(tmp_path, monkeypatch, mapping, status):
    """The variables are those that Meltano 4.4 sets."""
    mappings = [{"name": "hide", "stream_maps": {"users": None}}, {"name": "observe", "config": {}}]
    monkeypatch.setenv("MELTANO_MAP__MAPPINGS", json.dumps(mappings))
    monkeypatch.setenv("MELTANO_MAP__MAPPING_NAME", mapping)
    (config := tmp_path / "config.json").write_text("{}")
    command = [BIN / "mapper-lineage", "--config", config]
    result = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert result.returncode == result.stderr.count("outside its `config`") == status


NAMES = re.findall(
    r"\w+",
    """
    account accounts_payable address1 address2 amount card cart city contact contract count country
    county created_at created_by data date email email2 email_hash events_2023 events_2024 id _id
    invoice invoice_line ip is_active item line_item name note order_item orders_uk orders_us
    password phone rate role rule salary ssn status token updated_at user_id user_ip zip
    """,
)


def test_different_names_are_no_slips():
    pairs = [(one, other) for one in NAMES for other in NAMES if one != other]
    assert [pair for pair in pairs if is_slip(*pair, 5, plural=True)] == []
    assert [pair for pair in pairs if is_stream_slip(*pair, is_glob=False)] == []


def slip(chance, name):
    swaps = [
        name[:at] + name[at + 1] + name[at] + name[at + 2 :]
        for at in range(len(name) - 1)
        if name.isalpha() and len(name) > 3
    ]
    return chance.choice([s for s in (name.upper(), name.title(), *swaps) if s != name])


@pytest.mark.parametrize("seed", range(4))
def test_what_is_meant_to_be_withheld_never_passes(seed):
    """A right config runs. With one mistake, it is refused."""
    chance = random.Random(seed)
    for _ in range(100):
        stream, absent_stream = chance.sample(NAMES, 2)
        secret, absent, *others = chance.sample(NAMES, 7)
        lines = (
            schema(dict.fromkeys([secret, *others], "string"), stream),
            record(dict.fromkeys(others, "x") | {secret: "SECRET"}, stream),
        )
        hide = chance.choice([None, "'x'", f"md5({secret})", f"{secret}[:2]"])
        key = chance.choice([stream, f"{stream}*"])
        entry = {secret: hide, absent: None, "new": others[0]}
        right = {"*": {absent: None}, absent_stream: {others[1]: None}, key: entry}
        [passed] = run({"stream_maps": right}, *lines).records()
        assert "SECRET" not in passed.values()
        wrong = chance.choice(
            [
                {slip(chance, stream): entry},
                {f"public-{stream}": entry},
                {key: {slip(chance, secret): hide}},
                {key: entry, "*": {"new": "1"}},
                {"*": entry, stream: {"new": "1"}},
                {stream: {"__alias__": "renamed"}, "renamed": entry},
            ]
        )
        assert refusal({"stream_maps": wrong}, lines)


@pytest.mark.parametrize("column", ["config", "record", "fake"])
@pytest.mark.parametrize("expression", ["{}", "str({})", "{0}.get('x') or {0}"])
def test_a_column_that_a_built_in_name_hides_is_refused(column, expression):
    entry = {column: expression.format(column), "email": None}
    lines = schema({column: "object", "email": "string"}), record({column: {}, "email": "SECRET"})
    assert f"_['{column}']" in refusal({"stream_maps": {"users": entry}}, lines)


def test_a_hidden_column_can_be_read_and_so_can_what_hides_it():
    entry = {"config": "self", "a": "_['record']", "b": "config['salt'] + record['config']"}
    entry |= {"c": "[record for record in [1]]", "__else__": None}
    config = {"stream_maps": {"users": entry}, "stream_map_config": {"salt": "s"}}
    lines = schema({"config": "string", "record": "string"}), record({"config": "c", "record": "r"})
    assert run(config, *lines).records() == [{"config": "c", "a": "r", "b": "sc", "c": [1]}]
