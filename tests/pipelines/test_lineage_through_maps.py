"""Lineage through maps: exact from lineage lines, else as far as config and log prove."""

import io
import json
import random

import jsonschema
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from meltano_lineage import protocol
from meltano_lineage.protocol import MapperStarted, RowCount, StreamDataset
from meltano_lineage.singer.streammaps.analysis import analyse
from meltano_lineage.singer.streammaps.lineage import predict
from tests.support.environment import CHECKOUT
from tests.support.events import assert_valid, columns, edges, pipelines, rows_loaded, rows_read
from tests.support.recordings import RECORDINGS, Recording

TEXT = {"type": "string"}
CUSTOMERS = dict.fromkeys(["id", "name", "email"], TEXT)
PEER = {"name": "peer", "namespace": "peer", "pip_url": "meltano-map-transform"}
GREETING = "meltano-map-transformer v0.12.3, Meltano SDK v0.54.9"
MASK = {"customers": {"email_hash": "md5(email + 'CANARY')", "email": "__NULL__"}}


class Shop(Recording):
    """One run of tap-shop to target-jsonl, which logs nothing."""

    def add_lines(self, role, name, texts):
        lines = self.log.read_text().splitlines()
        at = next(n for n, line in enumerate(lines) if "METRIC" in line)
        sender = {"name": name, "producer": role != "loader", "consumer": role != "extractor"}
        lines[at:at] = [json.dumps(json.loads(lines[at]) | sender | {"event": t}) for t in texts]
        self.log.write_text("\n".join(lines) + "\n")

    def forget_inserts(self):
        """For a test that changes the config, which the logged columns would contradict."""
        self.log.write_text(self.log.read_text().replace("Inserting with SQL", "Inserting"))

    def fail(self):
        failure = '"success": false, "exit_codes": {"loaders": 1}'
        self.log.write_text(self.log.read_text().replace('"success": true', failure))

    def map(self, mapper=PEER, jobs=(), **mappings):
        def change(config):
            named = [{"name": name, "config": maps} for name, maps in mappings.items()]
            config["plugins"].setdefault("mappers", []).append(mapper | {"mappings": named})
            config["jobs"] = [{"name": f"job{n}", "tasks": [job]} for n, job in enumerate(jobs)]

        self.edit(change)

    def set(self, kind, **settings):
        self.edit(lambda config: config["plugins"][kind][0]["config"].update(settings))

    def stream(self, name="customers"):
        [(_, streams)] = pipelines(self.events())
        return streams.get(name)

    def outputs(self, name="customers"):
        return {
            o["name"].rpartition("/")[2].removesuffix(".jsonl"): o
            for o in self.stream(name)["outputs"]
        }


@pytest.fixture
def shop(tmp_path):
    shop = Shop.copy("v4-signals", tmp_path)
    lines = shop.log.read_text().splitlines(keepends=True)
    last = max(n for n, line in enumerate(lines) if "Environment 'dev' is active" in line)
    shop.log.write_text("".join(lines[last:]))
    return shop


def texts(*lines):
    buffer = io.StringIO()
    for line in lines:
        protocol.log(line, buffer)
    return buffer.getvalue().splitlines()


def traced(position, name, maps, stream="customers", inputs=CUSTOMERS, rows=(5, 5)):
    """The lines that a mapper logs for one stream."""
    mappings = predict(analyse({"stream_maps": maps}), stream, inputs)
    counts = {
        "version": 1,
        "stream": stream,
        "position": position,
        "read": rows[0],
        "written": rows[1],
    }
    return texts(
        MapperStarted(version=1, mapping=name),
        *(replace(mapping, position=position, mapping=name) for mapping in mappings),
        *(RowCount(output=mapping.output, **counts) for mapping in mappings),
    )


def lineage_of(output, column):
    return output["facets"]["columnLineage"]["fields"][column]


@pytest.mark.parametrize("seed", range(4))
def test_chained_lines_compose_in_order_however_they_interleave(shop, seed):
    swap, mask = (
        {"customers": {"name": "email", "email": "name"}},
        {"customers": {"name": "md5(name)"}},
    )
    lines = traced(10, "swap", swap) + traced(20, "mask", mask)
    random.Random(seed).shuffle(lines)
    shop.add_lines("mapper", "mapper-lineage", lines)
    [output] = shop.outputs().values()
    assert edges(output) == {"id": ["id"], "name": ["email"], "email": ["name"]}
    assert lineage_of(output, "name")["transformationType"] == "MASKED"
    assert shop.events()[0]["run"]["facets"]["meltano_pipeline"]["mappings"] == ["swap", "mask"]


def test_lines_give_aliases_splits_filters_counts_and_stops(shop, outside):
    maps = {
        "customers": {"__alias__": "people", "email": None, "__filter__": "id > 1"},
        "names": {"__source__": "customers", "__else__": None, "who": "name"},
    }
    shop.add_lines("mapper", "mapper-lineage", traced(1, "split", maps, rows=(5, 4)))
    outputs = shop.outputs()
    assert {name: edges(output) for name, output in outputs.items()} == {
        "people": {"id": ["id"], "name": ["name"]},
        "names": {"who": ["name"]},
    }
    [tested] = outputs["people"]["facets"]["columnLineage"]["dataset"]
    assert (tested["field"], tested["transformations"][0]["subtype"]) == ("id", "FILTER")
    assert (rows_read(shop.stream()), rows_loaded(outputs["people"])) == (5, 4)
    assert shop.stream()["run"]["facets"]["meltano_stream"]["dropped"] == {"email": "mapping split"}
    assert_valid(shop.events(), outside)


def test_lines_outrank_the_catalog_in_any_dress(shop):
    first, *rest = traced(1, "observe", {}, inputs={"id": TEXT, "new": TEXT})
    dressed = [f"2027-01-02 | INFO | {first}", *(json.dumps({"message": text}) for text in rest)]
    shop.add_lines("mapper", "mapper-lineage", dressed)
    assert (
        columns(shop.stream()["inputs"][0]) == columns(shop.outputs()["customers"]) == ["id", "new"]
    )


def test_thousands_of_columns_come_in_bounded_lines(shop):
    inputs = {f"column_{n}": TEXT for n in range(5000)}
    renames = {f"new_{name}": name for name in inputs} | dict.fromkeys(inputs)
    lines = traced(1, "wide", {"customers": renames}, inputs=inputs)
    assert max(map(len, lines)) < 65_536
    shop.add_lines("mapper", "mapper-lineage", lines)
    assert edges(shop.outputs()["customers"]) == {f"new_{name}": [name] for name in inputs}


def test_a_mapper_that_died_erases_no_edges(shop):
    shop.add_lines("mapper", "mapper-lineage", texts(MapperStarted(version=1)))
    shop.fail()
    assert [event["eventType"] for event in shop.events()] == ["START", "FAIL"]


def test_connectors_name_their_own_datasets(shop):
    def dataset(namespace, name, /, **names):
        return texts(
            StreamDataset(
                version=1, stream="customers", namespace=namespace, name=name, columns=names
            )
        )

    shop.add_lines(
        "extractor", "tap-shop", dataset("crm://me:CANARY@eu", "Contact", id="Id", email="Mail")
    )
    shop.add_lines("loader", "target-jsonl", dataset("lake", "people", email="MAIL", name="NAME"))
    stream = shop.stream()
    assert [(d["namespace"], d["name"]) for d in stream["inputs"] + stream["outputs"]] == [
        ("crm://eu", "Contact"),
        ("lake", "people"),
    ]
    assert (columns(stream["outputs"][0]), edges(stream["outputs"][0])) == (
        ["MAIL", "NAME"],
        {"MAIL": ["Mail"]},
    )


def test_the_only_mapping_that_fits_is_read_from_config(shop):
    shop.map(mask={"stream_maps": MASK})
    shop.add_lines("mapper", "peer", [GREETING])
    output = shop.outputs()["customers"]
    assert edges(output) == {"id": ["id"], "name": ["name"], "email_hash": ["email"]}
    assert lineage_of(output, "email_hash")["transformationDescription"] == "md5(email + '***')"
    assert b"CANARY" not in shop.stored_bytes()


def test_candidates_give_what_they_agree_on(shop):
    shop.map(mask={"stream_maps": MASK}, hide={"stream_maps": {"customers": {"name": "md5(name)"}}})
    shop.add_lines("mapper", "peer", [GREETING])
    assert edges(shop.outputs()["customers"]) == {"id": ["id"]}
    assert set(edges(shop.outputs("orders")["orders"])) == {"id", "customer_id", "total"}
    assert "disagree about customers" in shop.cli("check", status=1).stdout


def test_a_job_narrows_the_candidates(shop):
    shop.map(
        jobs=["tap-shop mask target-jsonl"], mask={"stream_maps": MASK}, other={"stream_maps": {}}
    )
    shop.add_lines("mapper", "peer", [GREETING])
    assert edges(shop.outputs()["customers"])["email_hash"] == ["email"]


def metric(stream):
    return "METRIC: " + json.dumps(
        {"type": "counter", "metric": "record_count", "value": 5, "tags": {"stream": stream}}
    )


def test_the_loaders_stream_names_narrow_the_candidates(shop):
    aliased = {"customers": MASK["customers"] | {"__alias__": "people"}}
    shop.map(alias={"stream_maps": aliased}, other={"stream_maps": {}})
    shop.add_lines("mapper", "peer", [GREETING])
    shop.add_lines("loader", "target-jsonl", [metric("people"), metric("orders")])
    assert edges(shop.outputs()["people"])["email_hash"] == ["email"]


def test_swapped_aliases(shop):
    shop.map(
        swap={
            "stream_maps": {
                "customers": {"__alias__": "orders"},
                "orders": {"__alias__": "customers"},
            }
        }
    )
    shop.add_lines("mapper", "peer", [GREETING])
    assert list(shop.outputs()) == ["orders"]


def test_our_mapper_beside_the_peer(shop):
    shop.map(mask={"stream_maps": MASK})
    shop.add_lines("mapper", "peer", [GREETING])
    masked = {"id": TEXT, "name": TEXT, "email_hash": TEXT}
    rename = {"customers": {"key": "email_hash", "email_hash": None}}
    shop.add_lines("mapper", "mapper-lineage", traced(1, "rename", rename, inputs=masked))
    assert edges(shop.outputs()["customers"])["key"] == ["email"]


def test_a_silent_mapper_in_a_job_leaves_no_column_claimed(shop):
    shop.map({"name": "own", "namespace": "own"}, jobs=["tap-shop scrub target-jsonl"], scrub={})
    output = shop.outputs()["customers"]
    assert (edges(output), rows_loaded(output)) == ({}, None)


def test_a_stream_that_nothing_explains_shows_a_hidden_map(shop):
    shop.add_lines("loader", "target-jsonl", [metric("customers"), metric("big_orders")])
    assert (edges(shop.outputs()["customers"]), shop.outputs("orders")) == ({}, {})


def test_a_failed_run_may_have_had_a_mapper_that_logs_only_its_exit(shop):
    rule = {"tap_stream_name": "customers", "field_id": "email", "type": "HASH"}
    shop.map(
        {"name": "transform-field", "variant": "transferwise"}, hash={"transformations": [rule]}
    )
    shop.fail()
    assert edges(shop.outputs()["customers"]) == {"id": ["id"], "name": ["name"]}


def test_an_unknown_mapper_can_be_like_a_known_one(shop):
    shop.map({"name": "own", "namespace": "own"}, mask={"stream_maps": MASK})
    shop.add_lines("mapper", "own", ["Hello"])
    assert edges(shop.outputs()["customers"]) == {}
    shop.configure(connectors={"own": {"like": "meltano-map-transformer"}})
    assert edges(shop.outputs()["customers"])["email_hash"] == ["email"]


def test_inline_maps_of_a_tap_with_a_glob_and_an_alias(shop):
    maps = {"cust*": {"__alias__": "__stream_name__ + '_v2'", "new": "name", "name": "__NULL__"}}
    shop.set("extractors", stream_maps=maps)
    assert columns(shop.stream()["inputs"][0]) == ["id", "name", "email"]
    assert edges(shop.outputs()["customers_v2"]) == {
        "id": ["id"],
        "email": ["email"],
        "new": ["name"],
    }


def test_a_null_that_meltano_does_not_pass_on_is_a_gap(shop):
    shop.set("extractors", stream_maps={"customers": {"email": None}})
    assert set(edges(shop.outputs()["customers"])) == {"id", "name"}
    assert "__NULL__" in shop.cli("check", status=1).stdout


def test_a_loader_that_is_not_on_the_sdk_ignores_its_maps(shop):
    shop.set("loaders", stream_maps=MASK)
    assert edges(shop.outputs()["customers"])["email"] == ["email"]
    assert "ignores the stream maps" in shop.cli("check", status=1).stdout


def test_inline_maps_of_an_sdk_loader(tmp_path):
    shop = Shop.copy("v4-sdk-structured", tmp_path)
    shop.forget_inserts()
    shop.set("loaders", stream_maps={"public-customers": MASK["customers"]})
    [output] = shop.stream("public-customers")["outputs"]
    assert "email" not in columns(output)
    assert edges(output)["email_hash"] == ["email"]


def test_the_published_json_schema_is_the_codes():
    published = json.loads((CHECKOUT / "docs" / "lineage-line.schema.json").read_text())
    assert published == {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:meltano-lineage:lineage-line:{protocol.VERSION}",
        **msgspec.json.schema(protocol.LineageLine),
    }
    for text in traced(1, "mask", MASK):
        jsonschema.validate(json.loads(text.removeprefix(protocol.MARKER)), published)


@given(st.data())
def test_a_damaged_line_is_refused_or_read_whole(data):
    text = traced(1, "mask", MASK)[1].removeprefix(protocol.MARKER)
    at = data.draw(st.integers(0, len(text)))
    line = protocol.parse(text[:at] + data.draw(st.text(max_size=3)) + text[at + 1 :])
    assert line is None or protocol.parse(texts(line)[0].removeprefix(protocol.MARKER)) == line


@pytest.mark.parametrize("jobs", [[], ["tap-shop first second target-jsonl"]])
def test_two_mappings_that_meltano_gave_one_name(shop, jobs):
    shop.map({"name": "ours", "namespace": "ours"}, jobs=jobs, first={}, second={})
    shop.add_lines("mapper", "ours", traced(1, "first", {}) + traced(2, "first", MASK))
    assert edges(shop.outputs()["customers"])["email_hash"] == ["email"]
    named = shop.events()[0]["run"]["facets"]["meltano_pipeline"]["mappings"]
    assert named == (["first", "second"] if jobs else [])


def test_the_recorded_load_through_a_loaders_stream_map(tmp_path):
    loads = json.loads((RECORDINGS / "loads.json").read_text())
    [load] = [load for load in loads if "stream_maps" in load["config"]]
    stream, result = load["stream"], load["result"]
    shop = Shop.copy("v4-sdk-structured", tmp_path)
    shop.forget_inserts()
    shop.set("loaders", stream_maps=load["config"]["stream_maps"])
    catalog = {"streams": [{"tap_stream_id": stream, "schema": load["schema"]}]}
    (shop.root / ".meltano/run/tap-postgres/tap.properties.json").write_text(json.dumps(catalog))
    shop.log.write_text(
        "".join(  # A loader counts rows under the alias.
            line.replace(stream, result["table"]) if json.loads(line).get("consumer") else line
            for line in shop.log.read_text().splitlines(keepends=True)
        )
    )
    [output] = shop.stream(stream)["outputs"]
    assert output["name"].endswith(f".{result['schema']}.{result['table']}")
    assert (columns(output), edges(output)) == (result["columns"], result["column_sources"])
