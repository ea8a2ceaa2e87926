"""`check` finds what a map would let through, from the catalog and before any run."""

import json

import pytest
import yaml

from meltano_lineage.project import Project
from meltano_lineage.sources.pipelines.map_checks import map_findings
from tests.support.recordings import Recording

STREAMS = {
    "public-customers": ["id", "email", "FullName", "!emails"],
    "public-order": ["id", "note"],
    "public-orders": ["id", "note"],
    "!public-customer": ["id", "email"],
}
"""`!` marks what is not selected."""
PROGRAMS = {"sdk": "meltano-map-transform", "ours": "mapper-lineage", "rename": "mapper-rename"}


def catalog_entry(stream, columns):
    def mark(name, *breadcrumb):
        return {"breadcrumb": breadcrumb, "metadata": {"selected": "!" not in name}}

    return {
        "tap_stream_id": stream.lstrip("!"),
        "schema": {"properties": {name.lstrip("!"): {"type": "string"} for name in columns}},
        "metadata": [mark(stream), *(mark(c, "properties", c.lstrip("!")) for c in columns)],
    }


@pytest.fixture
def check(tmp_path):
    def find(*chain, tap="", loader="", mapper="", mapping="", top=None):
        """Each of `chain` is a mapper and its config. The rest are keys to add, in YAML."""

        def block(name, text, **keys):
            return {"name": name, "namespace": name} | keys | yaml.safe_load(f"{{{text}}}")

        mappers = []
        for number, step in enumerate(chain):
            program, _, config = step.partition(" ")
            entry = yaml.safe_load(f"{{name: m{number}, config: {{{config}}}, {mapping}}}")
            executable = PROGRAMS.get(program, program)
            mappers.append(block(f"p{number}", mapper, executable=executable, mappings=[entry]))
        task = " ".join(["tap", *(f"m{n}" for n in range(len(chain))), "target"])
        plugins = {
            "extractors": [block("tap", tap)],
            "loaders": [block("target", loader)],
            "mappers": mappers,
        }
        document = {"plugins": plugins, "jobs": [{"name": "load", "tasks": [task]}]} | (top or {})
        (tmp_path / "meltano.yml").write_text(yaml.safe_dump(document, sort_keys=False))
        catalog = tmp_path / ".meltano/run/tap/tap.properties.json"
        catalog.parent.mkdir(parents=True, exist_ok=True)
        catalog.write_text(json.dumps({"streams": [catalog_entry(*s) for s in STREAMS.items()]}))
        found = map_findings(Project(tmp_path, {}), [], None)
        return [f"{'problem' if f.is_problem else 'advice'}: {f.gap.reason}" for f in found]

    return find


@pytest.mark.parametrize("program", ["sdk", "ours"])
@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ("customers: {email: null}", "does not match stream `public-customers`"),
        ("'*': {email: null}, public-customers: {}", "can never apply"),
        ("public-customers: {Email: md5(email)}", "spelt `email`"),
        ("public-customers: {id: id}, email: null", "removes no stream"),
    ],
)
def test_a_mapping(check, program, entries, said):
    [found] = check(f"{program} stream_maps: {{{entries}}}")
    assert found.startswith("problem: The mapping m0, after tap: ")
    assert said in found


@pytest.mark.parametrize(
    "entries",
    [
        "public-orders: {note: null}",
        "public-customer: {email: null}",
        "public-customers: {emails: null}",
    ],
)
def test_a_similar_name_that_the_catalog_has_too(check, entries):
    assert check(f"sdk stream_maps: {{{entries}}}") == []
    [found] = check(f"ours stream_maps: {{{entries}}}")
    assert found.startswith("advice: The mapping m0, after tap: The mapper has no catalog")


def test_each_mapping_sees_what_the_one_before_it_wrote(check):
    rename = "rename column_case: snake_case, streams: {public-customers: people}"
    assert check(rename, "ours stream_maps: {people: {full_name: null}}") == []
    [found] = check(rename, "ours stream_maps: {people: {FullName: null}}")
    assert "spelt `full_name`" in found
    alias = "sdk stream_maps: {public-customers: {__alias__: customers}}"
    assert check(alias, "rename columns: {customers: {email: null}}") == []
    [found] = check(alias, "rename columns: {public-customers: {email: null}}")
    assert "does not match stream `customers`" in found


def test_nothing_is_judged_after_an_unknown_mapper(check):
    assert check("mapper-x a: b", "sdk stream_maps: {customers: {email: null}}") == []


def test_a_mapping_that_is_in_no_job_and_has_never_run(check):
    wrong, no_jobs = "sdk stream_maps: {customers: {email: null}}", {"jobs": []}
    [problem] = check(wrong)
    assert check(wrong, top=no_jobs) == [problem]
    may_come_first = "rename streams: {public-customers: customers}"
    assert check(wrong, may_come_first, top=no_jobs) == [problem.replace("problem", "advice")]
    assert check("sdk stream_maps: {public-customers: {email: null}}", top=no_jobs) == []


@pytest.mark.parametrize("plugin", ["tap", "loader"])
@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("config: {stream_maps: {customers: {email: __NULL__}}}", "does not match stream"),
        ("config: {stream_maps: {public-customers: {email: null}}}", "does not pass `null`"),
        ("stream_maps: {public-customers: {email: __NULL__}}", "where it does nothing"),
        ("config: {auth: {stream_maps: {a: __NULL__}}}", "where it does nothing"),
        ("config: {stream_maps: null, public-customers: {email: __NULL__}}", "is empty"),
        (
            "config: {stream_map_config: {s: $SALT}, stream_maps: {a: {b: md5(config.s + b)}}}",
            "`s` of `stream_map_config`, which is empty",
        ),
    ],
)
def test_inline_maps(check, plugin, keys, said):
    [found] = check(**{plugin: keys})
    assert found.startswith("problem")
    assert said in found


@pytest.mark.parametrize(
    ("config", "keys", "said"),
    [
        ("", {"mapping": "stream_maps: {a: null}"}, "outside its `config`"),
        ("", {"mapper": "stream_maps: {a: null}"}, "where it does nothing"),
        ("", {"mapper": "config: {stream_maps: {a: null}}"}, "where it does nothing"),
        ("stream_maps: null, a: {b: null}", {}, "`a` is not a setting"),
    ],
)
def test_misplaced_stream_maps(check, config, keys, said):
    [found] = check(f"sdk {config}", **keys)
    assert said in found


def test_an_unset_variable(check):
    salted = "sdk stream_maps: {public-customers: {email: \"md5('$SALT:' + email)\"}}"
    said = "The mapping m0 uses $SALT, which is not set, so it gets empty text."
    assert check(salted) == [f"problem: {said}"]
    assert check(salted, top={"jobs": []}) == [f"advice: {said}"]
    schedule = {"name": "daily", "job": "load", "env": {"SALT": "x"}}
    assert check(salted, top={"schedules": [schedule]}) == []


def test_the_history_pairs_a_mapping_with_its_extractor(tmp_path):
    project = Recording.copy("v4-debug", tmp_path)
    manifest = project.root / "meltano.yml"
    document = yaml.safe_load(manifest.read_text())
    for mapping in document["plugins"]["mappers"][0]["mappings"]:
        mapping["config"] = {"stream_maps": {"*": {"ID": None}}}
    manifest.write_text(yaml.safe_dump(document | {"jobs": []}))
    assert "is spelt `id`" in " ".join(project.cli("check", status=1).stdout.split())


def test_declared_settings_pass_from_one_mapping_to_the_next(check):
    declared, several = "settings: [{name: stream_maps}]", "mappings: [{name: m0}, {name: m1}]"
    [found] = check("ours", mapper=f"{declared}, {several}")
    assert found.startswith("problem: p0 declares `settings`")
    assert check("ours", mapper=declared) == check("ours", mapper=several) == []
