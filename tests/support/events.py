"""Checks that every event of ours must pass, and short ways to look into events."""

import inspect
import json
import re
from functools import cache
from importlib.resources import files

from jsonschema import Draft202012Validator
from openlineage.client import event_v2, facet_v2
from referencing import Registry, Resource

MARQUEZ_NAMESPACE = re.compile(r"[a-zA-Z0-9_\-.:/@+]{1,1024}")
OLDER = {"DataQualityAssertionsDatasetFacet": "1-1-0"}
"""The facets that we write in an earlier version than the client does."""


@cache
def _validator(outside, reference):
    schemas = [json.loads(p.read_text()) for p in (outside / "openlineage-spec").rglob("*.json")]
    registry = Registry().with_resources((s["$id"], Resource.from_contents(s)) for s in schemas)
    return Draft202012Validator(
        {"$ref": reference}, registry=registry, format_checker=Draft202012Validator.FORMAT_CHECKER
    )


@cache
def client_schema_urls():
    """The schema of each of openlineage-python's event and facet classes, by the class's name."""
    modules = [event_v2, *filter(inspect.ismodule, vars(facet_v2).values())]
    classes = [member for module in modules for member in vars(module).values()]
    urls = {c.__name__: c._get_schema() for c in classes if hasattr(c, "_get_schema")}
    return urls | {name: re.sub(r"\d+-\d+-\d+", OLDER[name], urls[name]) for name in OLDER}


@cache
def own_validators():
    """For each schema that the package ships, by its id."""
    folder = files("meltano_lineage.events") / "schemas"
    schemas = [json.loads(file.read_text()) for file in folder.iterdir()]
    formats = Draft202012Validator.FORMAT_CHECKER
    return {each["$id"]: Draft202012Validator(each, format_checker=formats) for each in schemas}


def all_facets(event):
    for owner in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
        for key in ("facets", "inputFacets", "outputFacets"):
            yield from owner.get(key, {}).items()


def assert_own_facets_fit(events):
    facets = (each for event in events for each in all_facets(event))
    for name, text in {(n, json.dumps(facet)) for n, facet in facets if n.startswith("meltano_")}:
        facet = json.loads(text)
        validator = own_validators()[facet["_schemaURL"]]
        assert validator.schema["title"] == name
        validator.validate(facet)


def assert_valid(events, outside):
    """Each event and facet names the client's schema and, if the schemas are at hand, fits it."""
    assert events
    assert_own_facets_fit(events)
    seen = set()

    def check(value, url):
        assert url == client_schema_urls()[url.rpartition("/")[2]]
        if outside.folder and (text := json.dumps(value)) not in seen:
            seen.add(text)
            _validator(outside, url).validate(value)

    for event in events:
        check(event, event["schemaURL"])
        for name, facet in all_facets(event):
            if not name.startswith("meltano_"):
                check(facet, facet["_schemaURL"])
        assert_marquez_keeps(event)


def assert_marquez_keeps(event):
    """Marquez drops, and does not say so, a column edge whose ends are not in the schemas."""
    known = {(d["namespace"], d["name"], c) for d in event["inputs"] for c in columns(d) or ()}
    for dataset in (*event["inputs"], *event["outputs"]):
        assert MARQUEZ_NAMESPACE.fullmatch(dataset["namespace"])
        assert all(f["type"] for f in dataset["facets"].get("schema", {}).get("fields", ()))
    for output in event["outputs"]:
        for column, lineage in output["facets"].get("columnLineage", {}).get("fields", {}).items():
            assert column in columns(output)
            for source in lineage["inputFields"]:
                assert (source["namespace"], source["name"], source["field"]) in known


def columns(dataset):
    schema = dataset["facets"].get("schema")
    return schema and [field["name"] for field in schema["fields"]]


def edges(output):
    """Each column's source columns."""
    fields = output["facets"].get("columnLineage", {}).get("fields", {})
    return {name: [f["field"] for f in lineage["inputFields"]] for name, lineage in fields.items()}


def is_definition(event):
    return event["job"]["facets"].get("meltano_transform", {}).get("isDefinition", False)


def pipelines(events):
    """Each pipeline run's last event, with the last event of each of its streams."""
    runs = {}
    for event in events:
        facets = event.get("run", {}).get("facets", {})
        if "meltano_pipeline" in facets:
            streams = runs.get(event["run"]["runId"], (None, {}))[1]
            runs[event["run"]["runId"]] = (event, streams)
        elif "meltano_stream" in facets:
            runs[facets["parent"]["run"]["runId"]][1][facets["meltano_stream"]["stream"]] = event
    return list(runs.values())


def rows_read(event):
    return event["inputs"][0].get("inputFacets", {}).get("inputStatistics", {}).get("rowCount")


def rows_loaded(output):
    return output.get("outputFacets", {}).get("outputStatistics", {}).get("rowCount")
