"""The plugin definition agrees with the Hub's schema, the program and the demo."""

import json

import msgspec
from jsonschema import Draft7Validator
from referencing import Registry, Resource

from meltano_lineage.settings import Settings
from tests.support.environment import CHECKOUT
from tests.support.meltano import UTILITY_DEFINITION, read_yaml

DEFINITION = read_yaml(UTILITY_DEFINITION)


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

    def json_type(field):
        return next(each["type"] for each in field.get("anyOf", [field]) if each["type"] != "null")

    assert {setting["name"]: setting["kind"] for setting in DEFINITION["settings"]} == {
        name: json_type(field) for name, field in schema.items()
    }


def test_the_definition_has_the_programs_defaults():
    defaults = {each["name"]: each["value"] for each in DEFINITION["settings"] if "value" in each}

    assert msgspec.convert(defaults, Settings) == Settings()


def test_the_demo_installs_the_definition_from_the_checkout():
    utilities = read_yaml(CHECKOUT / "meltano.yml")["plugins"]["utilities"]
    [block] = [plugin for plugin in utilities if plugin["name"] == "lineage"]

    assert block["pip_url"].startswith('-e "$MELTANO_PROJECT_ROOT"')
    assert block == DEFINITION | {"pip_url": block["pip_url"]}
