"""mapper-lineage beside meltano-map-transform, on generated configs, schemas and records.

The streams of a scenario share a prefix, so one process of ours runs many scenarios at once. Lines
that stop the peer are left out. The generator avoids what differs on purpose: a later entry that
does not repeat a glob and, under flattening, a dropped flattened name or an object that the peer
mistypes.
"""

import json
import random
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

import pytest
from jsonschema import Draft7Validator

from meltano_lineage.errors import LineageError
from tests.support import mapping
from tests.support.environment import CHECKOUT, run
from tests.support.meltano import BIN

pytestmark = pytest.mark.slow

SCENARIOS, RECORDS = 60, 12
SHARED = {"stream_map_config": {"salt": "pepper", "limit": 3}}
SETTINGS = {
    "plain": {},
    "others removed": {"stream_maps": {"__else__": None}},
    "flattened": {"flattening_enabled": True, "flattening_max_depth": 1},
    "flattened deeply": {
        "flattening_enabled": True,
        "flattening_max_depth": 3,
        "flattening_separator": ".",
        "flattening_max_key_length": 18,
    },
}

# Values are JSON text, so that the spelling of numbers and escapes is under test too.
TEXTS = ['""', '"a"', '"Ab c"', '"größe"', r'"\u00e9\ud83d\ude00"', r'"q\"\\\n"', '"12"', '"{},:"']
INTEGERS = ["0", "1", "-7", "42", "9007199254740993", "123456789012345678901234567890"]
NUMBERS = ["0.0", "1.10", "-2.5", "3", "1e3", "2.5E-7", "0.12345678901234567890123456789012345"]
VALUES = {"string": TEXTS, "integer": INTEGERS, "number": NUMBERS, "boolean": ["true", "false"]}
COLUMNS = {
    "name": "string",
    "email": "string",
    "Full Name": "string",
    "a.b": "string",
    "größe": "number",
    "price": "number",
    "count": "integer",
    "active": "boolean",
    "self": "integer",
    "_sdc_lsn": "integer",
    "tags": ["string"],
    "lines": [{"sku": "string", "amount": "number"}],
    "address": {"city": "string", "postCode": "integer", "position": {"latitude": "number"}},
}

# `@` stands for a column of the type.
EXPRESSIONS = {
    "string": [
        *("@", "md5(@)", "sha256(config['salt'] + @)", "@.lower()", "@.split(' ')[0]", "@[:2]"),
        *("@ + '!'", "@ or 'none'", "'a' in @", "@ == 'a'", "@ is None", "int(@)", "f'<{@}>'"),
        *("md5(@) if @ else None", "@.split(' ')", "@ * 2", "@.startswith('A')", "not @"),
    ],
    "integer": [
        *("@", "@ + 1", "@ * id", "@ / 4", "@ // 2", "@ % 3", "-@", "str(@)", "float(@)"),
        *("@ > config['limit']", "0 < @ <= 42", "'big' if @ > 1 else @", "@ in (0, 1)", "@ * 0.5"),
    ],
    "number": ["@", "@ * 100", "@ + id", "@ / 3", "int(@)", "str(@)", "float(@)", "@ >= 1", "-@"],
    "boolean": ["@", "not @", "@ and id", "1 if @ else 0", "bool(@)", "int(@)", "@ or None"],
    "array": ["@", "@[0]", "@[1:]", "[x for x in @ if x]", "json.dumps(@)", "bool(@)"],
    "object": ["@", "@['city']", "@.city", "@.get('postCode')", "@['position']", "list(@)"],
}
OBJECT_COPIES = ["@", "@['position']"]
CONSTANTS = [
    *("'fixed'", "7", "1.5", "True", "None", "[id, 2]", "{'key': id}", "config['salt']"),
    *("__stream_name__", "__original_stream_name__", "record", "_", "_.get('undeclared')"),
    *("datetime.date(2024, 2, 29)", "datetime.datetime(2024, 1, 2, 3, 4).isoformat()"),
]


def kind(shape):
    return {list: "array", dict: "object"}.get(type(shape), shape)


def schema_of(shape):
    schema = {"type": [kind(shape), "null"]}
    if isinstance(shape, dict):
        schema["properties"] = {name: schema_of(child) for name, child in shape.items()}
    elif isinstance(shape, list):
        schema["items"] = schema_of(shape[0])
    return schema


class Generator(random.Random):
    flattening = False

    def chance(self, probability):
        return self.random() < probability

    def value(self, shape):
        if self.chance(0.08):
            return "null"
        if isinstance(shape, list):
            return f"[{', '.join(self.value(shape[0]) for _ in range(self.randrange(3)))}]"
        return self.object(shape) if isinstance(shape, dict) else self.choice(VALUES[shape])

    def object(self, shape, **members):
        """Ragged: keys are missing, undeclared and out of order."""
        members |= {name: self.value(child) for name, child in shape.items() if self.chance(0.93)}
        if self.chance(0.1):
            members["undeclared"] = self.value(self.choice(list(COLUMNS.values())))
        pairs = [f"{json.dumps(name)}: {text}" for name, text in members.items()]
        if self.chance(0.2):
            self.shuffle(pairs)
        return f"{{{', '.join(pairs)}}}"

    def expression(self, columns, target=None):
        if self.chance(0.15):
            return self.template(CONSTANTS)
        name = target if target in columns and self.chance(0.6) else self.choice(list(columns))
        spellings = [f"record[{name!r}]", f"_.get({name!r})"]
        if name == "self":  # For a declared column, `self` is that column even where it is absent.
            spellings += ["self"] * 4 if target not in columns else []
        elif name.isidentifier():
            spellings += [name, name] if name.startswith("_") else [name, name, f"_.{name}"]
        spellings += ["self"] if name == target and "self" not in columns else []
        return self.template(EXPRESSIONS[kind(columns[name])]).replace("@", self.choice(spellings))

    def template(self, templates):
        if self.flattening:
            objects = OBJECT_COPIES if templates is EXPRESSIONS["object"] else ["_", "record"]
            templates = [each for each in templates if each not in objects]
        return self.choice(templates)

    def entry(self, columns):
        entry = {}
        for target in self.sample([*columns, "new", "new_2", "New.3"], self.randrange(5)):
            flattened = self.flattening and isinstance(columns.get(target), dict)
            dropped = flattened or (target in columns and self.chance(0.4))
            entry[target] = (
                self.choice([None, "__NULL__"]) if dropped else self.expression(columns, target)
            )
        if self.chance(0.3):
            entry["__filter__"] = self.choice(["id % 2", self.expression(columns)])
        if self.chance(0.2):
            entry |= {"id": "id", "__else__": None}
        if self.chance(0.1):
            entry["__key_properties__"] = []
        return entry

    def stream_maps(self, prefix, columns):
        maps, common = {}, {}
        if self.chance(0.5):
            common = self.entry(columns)
            maps[f"{prefix}*"] = dict(common)
            if self.chance(0.3):
                maps[f"{prefix}*"]["__alias__"] = "__stream_name__ + '_v2'"
        if self.chance(0.7):
            alias = {"__alias__": f"{prefix}people"} if self.chance(0.3) else {}
            maps[f"{prefix}users"] = (
                None if self.chance(0.1) else common | self.entry(columns) | alias
            )
        if self.chance(0.3):
            source = prefix + self.choice(["users", "orders", "o*"])
            maps[f"{prefix}copy"] = {"__source__": source} | common | self.entry(columns)
        return maps

    def lines(self, prefix, columns):
        streams = [f"{prefix}users", f"{prefix}orders"]
        schema = schema_of({"id": "integer", **columns}) | {"type": "object", "required": ["id"]}
        for stream in streams:
            message = {"stream": stream, "schema": schema, "key_properties": ["id"]}
            yield json.dumps({"type": "SCHEMA", **message})
        for number in range(RECORDS):
            stream, record = self.choice(streams), self.object(columns, id=str(number))
            yield f'{{"type": "RECORD", "stream": "{stream}", "record": {record}, "version": 1}}'
            if self.chance(0.1):
                yield json.dumps({"type": "STATE", "value": {"stream": stream, "id": number}})

    def scenario(self, prefix):
        columns = dict(self.sample(list(COLUMNS.items()), self.randint(3, 7)))
        return self.stream_maps(prefix, columns), list(self.lines(prefix, columns))


@dataclass
class Outcome:
    stream_maps: dict
    theirs: list
    ours: list


def parse(line):
    return json.loads(line, parse_float=Decimal)


def config_of(settings, stream_maps):
    return SHARED | settings | {"stream_maps": stream_maps | settings.get("stream_maps", {})}


def run_ours(folder, config, lines):
    """The messages of each scenario, by its prefix."""
    (folder / "config.json").write_text(json.dumps(config))
    result = subprocess.run(
        [BIN / "mapper-lineage", "--config", folder / "config.json"],
        input="".join(f"{line}\n" for line in lines).encode(),
        capture_output=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr.decode()[-600:]
    messages = defaultdict(list)
    for message in map(parse, result.stdout.splitlines()):
        prefix, separator, _ = message.get("value", message)["stream"].partition("_")
        messages[prefix + separator].append(message)
    return messages


def run_peer(folder, cases):
    (folder / "cases.json").write_text(json.dumps(cases))
    printed = run(sys.executable, "-m", "tests.support.peer", folder / "cases.json", cwd=CHECKOUT)
    return list(map(json.loads, printed.stdout.splitlines()))


@pytest.fixture(scope="module", params=SETTINGS)
def outcomes(request, tmp_path_factory):
    settings, generator = SETTINGS[request.param], Generator(request.param)
    generator.flattening = "flattening_enabled" in settings
    scenarios = {f"s{number}_": generator.scenario(f"s{number}_") for number in range(SCENARIOS)}
    folder = tmp_path_factory.mktemp("differential")
    cases = [(config_of(settings, maps), lines) for maps, lines in scenarios.values()]
    results = zip(scenarios, run_peer(folder, cases), strict=True)
    peer = {prefix: result for prefix, result in results if result}

    maps = {key: entry for prefix in peer for key, entry in scenarios[prefix][0].items()}
    lines = [line for result in peer.values() for line in result["accepted"]]
    ours = run_ours(folder, config_of(settings, maps), lines)
    assert len(lines) > SCENARIOS * RECORDS / 2, "the peer refused most of the input"
    return [
        Outcome(scenarios[prefix][0], list(map(parse, result["written"])), ours[prefix])
        for prefix, result in peer.items()
    ]


def by_value(value):
    """A form in which 1.0 equals 1, but true does not."""
    if isinstance(value, dict):
        return {key: by_value(child) for key, child in value.items()}
    if isinstance(value, list):
        return list(map(by_value, value))
    return (value,) if isinstance(value, bool) else value


def records_and_states(messages):
    return [
        by_value({key: value for key, value in message.items() if key != "time_extracted"})
        for message in messages
        if message["type"] != "SCHEMA"
    ]


def test_the_records_and_states_are_the_peers(outcomes):
    for each in outcomes:
        assert records_and_states(each.ours) == records_and_states(each.theirs), each.stream_maps


def test_a_stream_with_records_has_the_peers_columns_and_keys(outcomes):
    def layouts(messages):
        written = {message["stream"] for message in messages if message["type"] == "RECORD"}
        return {
            message["stream"]: (set(message["schema"]["properties"]), message["key_properties"])
            for message in messages
            if message["type"] == "SCHEMA" and message["stream"] in written
        }

    for each in outcomes:
        assert layouts(each.ours) == layouts(each.theirs), each.stream_maps


def test_every_value_fits_its_declared_type(outcomes):
    for each in outcomes:
        validators = {}
        for message in each.ours:
            if message["type"] == "SCHEMA":
                Draft7Validator.check_schema(message["schema"])
                validators[message["stream"]] = Draft7Validator(message["schema"])
            elif message["type"] == "RECORD":
                errors = validators[message["stream"]].iter_errors(message["record"])
                assert [(error.json_path, error.message) for error in errors] == [], (
                    each.stream_maps
                )


def ours_or_none(config, *lines):
    """The records that we write, or None if we stop."""
    try:
        return mapping.run(config, *(line.encode() for line in lines)).records()
    except LineageError:
        return None


def test_what_stops_the_peer_neither_passes_a_filter_nor_erases_a_column(tmp_path):
    generator, cases = Generator("stopping"), []
    tests = ["@ != 'a'", "@ not in ('a', 1)", "not @", "str(@) != 'a'", "@ != id", "not (@ == 1)"]
    for _ in range(SCENARIOS):
        columns = dict(generator.sample(list(COLUMNS.items()), 3), address=COLUMNS["address"])
        name = generator.choice([name for name in columns if name != "address"])
        entry = generator.choice(
            [
                {"__filter__": generator.choice(tests).replace("@", f"record[{name!r}]")},
                {name: generator.choice(["unknown", "_.unknown", "record['unknown']"])},
                {"new": "address__city", "address__city": None},
            ]
        )
        config = config_of(SETTINGS["flattened"], {generator.choice(["*", "*s"]): entry})
        cases.append((config, list(generator.lines("", columns))))
    stopped = 0
    for (config, lines), peer in zip(cases, run_peer(tmp_path, cases), strict=True):
        for line in peer["refused"]:
            stopped += 1
            assert ours_or_none(config, *lines[:2], line) is None, (config, line)
    assert stopped > SCENARIOS


def test_a_fraction_in_an_expression_compares_as_the_same_number_in_a_record(tmp_path):
    """The peer compares two columns exactly, so it is given each literal as a column."""
    generator, cases, literals = Generator("fractions"), [], []
    fractions = ["0.1", "0.10", "0.3", "-2.7", "1e-7", "19.99", "0.5", NUMBERS[-1]]
    tests = [f"p {sign} q" for sign in ("<", "<=", "==", "!=", ">=", ">")]
    tests += ["q <= p", "p in [q, 1]", "p not in (q,)", "q <= p <= q", "[p] == [q]"]
    described = json.dumps(mapping.schema({"p": "number", "q": "number"}))
    for _ in range(SCENARIOS):
        q, test = generator.choice(fractions), generator.choice(tests)
        records = [
            f'{{"type": "RECORD", "stream": "users", "record": {{"p": {p}, "q": {q}}}}}'
            for p in fractions
        ]
        cases.append(({"stream_maps": {"users": {"__filter__": test}}}, [described, *records]))
        literals.append({"stream_maps": {"users": {"__filter__": test.replace("q", q)}}})
    for config, (_, lines), peer in zip(literals, cases, run_peer(tmp_path, cases), strict=True):
        theirs = [message["record"] for message in mapping.of_type("RECORD", peer["written"])]
        assert ours_or_none(config, *lines) == theirs, config


def test_a_merged_record_is_the_peers_and_fits_the_schema_before_it(tmp_path):
    generator, cases = Generator("merging"), []
    for _ in range(SCENARIOS):
        lines = [
            list(generator.lines(prefix, dict(generator.sample([*COLUMNS.items()], 3))))
            for prefix in ("eu_", "us_")
        ]
        entry = {"__alias__": "all", "__key_properties__": []}
        interleaved = [line for pair in zip(*lines, strict=False) for line in pair]
        cases.append(({"stream_maps": {"*": entry}}, interleaved))
    for (config, lines), peer in zip(cases, run_peer(tmp_path, cases), strict=True):
        ours = list(map(parse, mapping.run(config, *map(str.encode, lines)).output.splitlines()))
        assert records_and_states(ours) == records_and_states(map(parse, peer["written"]))
        for message in ours:
            if message["type"] == "SCHEMA":
                declared = message["schema"]
            elif message["type"] == "RECORD":
                assert set(message["record"]) <= {*declared["properties"], "undeclared"}
                Draft7Validator(declared).validate(message["record"])
