"""The plugin definitions agree with the Hub's schema, the programs, Meltano and the demo."""

import json
from itertools import chain

import msgspec
import pytest
from jsonschema import Draft7Validator
from referencing import Registry, Resource

from meltano_lineage.settings import Settings
from tests.support.environment import CHECKOUT, run
from tests.support.meltano import BIN, UTILITY_DEFINITION, MeltanoProject, read_yaml

DEFINITION = read_yaml(UTILITY_DEFINITION)
MAPPERS = {
    name: read_yaml(UTILITY_DEFINITION.with_name(f"{name}.yml"))
    for name in ("mapper-lineage", "mapper-rename")
}

# Keys are out of alphabetical order, and have dots, globs and nulls.
MAPPING_CONFIGS = {
    "mapper-lineage": [
        {
            "stream_maps": {
                "*": {"z": None},
                "shop.users": {"b.c": "record['a.b']", "a.b": None, "__else__": None},
                "audit": None,
            },
            "stream_map_config": {"salt.v2": "x"},
        }
    ],
    "mapper-rename": [
        {"columns": {"shop.*": {"z.y": "a", "b": None}}, "streams": {"z.y": "z", "a": None}},
        {"column_case": "snake_case", "stream_case": "lower"},
        {"column_case": {"shop.users": "upper", "*": "lower"}, "stream_case": {"a.*": "lower"}},
    ],
}


def hub_validator(folder, plugin_type):
    """The Hub's schemas refer to each other by relative path, whatever their `$id` says."""
    schemas = {
        path.as_uri(): json.loads(path.read_bytes()) | {"$id": path.as_uri()}
        for path in folder.rglob("*.json")
    }
    registry = Registry().with_resources(
        (uri, Resource.from_contents(schema)) for uri, schema in schemas.items()
    )
    root = folder / "plugin_definitions" / f"{plugin_type}.schema.json"
    return Draft7Validator(schemas[root.as_uri()], registry=registry)


def test_the_definition_is_valid_on_the_hub(outside):
    validator = hub_validator(outside / "hub-schemas", "utilities")

    validator.validate(DEFINITION)
    assert not validator.is_valid(DEFINITION | {"settings": [{"name": "x", "kind": "colour"}]})


def test_the_definition_declares_the_programs_settings():
    schema = msgspec.json.schema(Settings)["$defs"]["Settings"]["properties"]

    def kind(field):
        [name] = {each.get("type", "object") for each in field.get("anyOf", [field])} - {"null"}
        return "integer" if name == "number" else name  # older Meltanos have no kind for decimals

    assert {setting["name"]: setting["kind"] for setting in DEFINITION["settings"]} == {
        name: kind(field) for name, field in schema.items()
    }


def test_the_definition_has_the_programs_defaults():
    defaults = {each["name"]: each["value"] for each in DEFINITION["settings"] if "value" in each}

    assert msgspec.convert(defaults, Settings) == Settings()


def test_the_demo_installs_the_definition_from_the_checkout():
    utilities = read_yaml(CHECKOUT / "meltano.yml")["plugins"]["utilities"]
    [block] = [plugin for plugin in utilities if plugin["name"] == "lineage"]

    assert block["pip_url"].startswith('-e "$MELTANO_PROJECT_ROOT"')
    assert block == DEFINITION | {"pip_url": block["pip_url"]}


@pytest.mark.parametrize("name", MAPPERS)
def test_a_mapper_is_valid_on_the_hub(outside, name):
    hub_validator(outside / "hub-schemas", "mappers").validate(MAPPERS[name])

    assert MAPPERS[name]["pip_url"] == DEFINITION["pip_url"]


@pytest.mark.parametrize("name", MAPPERS)
@pytest.mark.slow
def test_a_mapper_declares_what_its_about_does(name):
    definition = MAPPERS[name]
    about = json.loads(run(BIN / definition["executable"], "--about", "--format", "json").stdout)

    assert about["name"] == name
    assert set(about["capabilities"]) == set(definition["capabilities"])
    assert about["settings"]["properties"]


@pytest.mark.parametrize("name", MAPPERS)
def test_the_demo_installs_a_mapper_from_the_checkout(name):
    mappers = read_yaml(CHECKOUT / "meltano.yml")["plugins"]["mappers"]
    [block] = [plugin for plugin in mappers if plugin["name"] == name]
    definition = MAPPERS[name]

    assert block.pop("pip_url").startswith('-e "$MELTANO_PROJECT_ROOT"')
    assert block.pop("mappings")
    assert block == {key: definition[key] for key in block}


@pytest.mark.meltano
def test_meltano_hands_over_a_mappings_config_intact(tmp_path):
    def stand_in(name, command, **definition):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{command}\n")
        path.chmod(0o755)
        namespace = name.replace("-", "_")
        return definition | {"name": name, "namespace": namespace, "executable": str(path)}

    mappers, configs = [], {}
    for plugin, examples in MAPPING_CONFIGS.items():
        named = {f"{plugin}-{number}": config for number, config in enumerate(examples)}
        configs |= named
        mappers.append(
            stand_in(
                plugin,
                'cp "$2" "$MELTANO_MAP__MAPPING_NAME.json"; cat',
                mappings=[{"name": name, "config": config} for name, config in named.items()],
            )
        )
    plugins = {
        "extractors": [stand_in("tap-nothing", "true")],
        "mappers": mappers,
        "loaders": [stand_in("target-nothing", "cat")],
    }

    project = MeltanoProject.create(tmp_path, plugins=plugins)
    # A pipeline each: within one, Meltano tells a plugin's later mappings the first one's name.
    pipelines = [("tap-nothing", name, "target-nothing") for name in configs]
    project.meltano("run", *chain.from_iterable(pipelines))

    for name, config in configs.items():
        received = json.loads((tmp_path / f"{name}.json").read_bytes())
        assert {key: json.dumps(value) for key, value in received.items()} == {
            key: json.dumps(value) for key, value in config.items()
        }
