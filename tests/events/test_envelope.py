import json
import uuid
from urllib.parse import urlsplit

from hypothesis import given
from hypothesis import strategies as st
from openlineage.client import event_v2, facet_v2
from openlineage.client.facet_v2 import input_statistics_input_dataset as read
from openlineage.client.facet_v2 import output_statistics_output_dataset as written
from openlineage.client.serde import Serde

from meltano_lineage.events import encode
from meltano_lineage.events.envelope import PRODUCER, child_run_id, facet
from meltano_lineage.events.hierarchy import RunHierarchy
from meltano_lineage.events.parents import Parent, RunReference
from tests.support.events import client_schema_urls, pipelines
from tests.support.recordings import Recording


def test_our_dictionaries_encode_as_the_clients_classes_do(tmp_path):
    ours = pipelines(Recording.copy("v4-sdk-structured", tmp_path).events())[0][1]["public-refunds"]
    for facets in (ours["run"]["facets"], *(d["facets"] for d in ours["inputs"] + ours["outputs"])):
        for custom in [key for key in facets if key.startswith("meltano_")]:
            del facets[custom]
    lineage, namespace = facet_v2.column_lineage_dataset, "postgres://127.0.0.1:5432"
    source, target = (d["name"] for d in ours["inputs"] + ours["outputs"])

    def dataset_facets(dataset):
        fields = dataset["facets"]["schema"]["fields"]
        return {
            "dataSource": facet_v2.datasource_dataset.DatasourceDatasetFacet(namespace, namespace),
            "schema": facet_v2.schema_dataset.SchemaDatasetFacet(
                [facet_v2.schema_dataset.SchemaDatasetFacetFields(**f, fields=None) for f in fields]
            ),
        }

    copied = [lineage.Transformation("DIRECT", "IDENTITY", masking=False)]
    edges = {
        name: lineage.Fields(
            [lineage.InputField(namespace, source, name, copied)], "identity", "IDENTITY"
        )
        for name in ("id", "order_id", "updated_at")
    }
    parent = ours["run"]["facets"]["parent"]
    theirs = event_v2.RunEvent(
        eventType=event_v2.RunState.COMPLETE,
        eventTime=ours["eventTime"],
        producer=PRODUCER,
        run=event_v2.Run(
            ours["run"]["runId"],
            {
                "parent": facet_v2.parent_run.ParentRunFacet(
                    facet_v2.parent_run.Run(parent["run"]["runId"], facets=None),
                    facet_v2.parent_run.Job("meltano", parent["job"]["name"], facets=None),
                ),
                "processing_engine": facet_v2.processing_engine_run.ProcessingEngineRunFacet(
                    "unknown", "meltano"
                ),
            },
        ),
        job=event_v2.Job(
            "meltano",
            ours["job"]["name"],
            {"jobType": facet_v2.job_type_job.JobTypeJobFacet("BATCH", "MELTANO", "STREAM")},
        ),
        inputs=[
            event_v2.InputDataset(
                namespace,
                source,
                facets=dataset_facets(ours["inputs"][0]),
                inputFacets={"inputStatistics": read.InputStatisticsInputDatasetFacet(0)},
            )
        ],
        outputs=[
            event_v2.OutputDataset(
                namespace,
                target,
                facets=dataset_facets(ours["outputs"][0])
                | {"columnLineage": lineage.ColumnLineageDatasetFacet(edges, dataset=None)},
                outputFacets={"outputStatistics": written.OutputStatisticsOutputDatasetFacet(0)},
            )
        ],
    )
    assert without_provenance(json.loads(Serde.to_json(theirs))) == without_provenance(ours)


def test_every_standard_facet_of_ours_has_the_clients_schema_url():
    urls = {name: facet(name)["_schemaURL"] for name in client_schema_urls()}
    standard = {name: url for name, url in urls.items() if not url.startswith("urn:")}
    assert "ColumnLineageDatasetFacet" in standard
    assert standard == {name: client_schema_urls()[name] for name in standard}


def test_a_parents_producer_has_the_path_that_datahub_needs():
    above = RunReference("airflow", "dag.task", str(uuid.uuid4()))
    runs = RunHierarchy(str(uuid.uuid4()), "meltano", "load", Parent(above, above))
    for facets in (runs.own_facets, runs.child_facets):
        assert urlsplit(facets["parent"]["_producer"]).path == "/meltano"


def without_provenance(value):
    """The client names itself as the producer."""
    if isinstance(value, dict):
        return {k: without_provenance(v) for k, v in value.items() if k != "_producer"}
    return list(map(without_provenance, value)) if isinstance(value, list) else value


@given(st.text(alphabet="\\u0\0a"))
def test_only_a_real_nul_is_replaced(text):
    assert json.loads(encode({"name": text})) == {"name": text.replace("\0", "\ufffd")}


@given(st.uuids(), st.text())
def test_child_run_ids_are_uuids(parent, stream):
    child = child_run_id(str(parent), stream)
    assert str(uuid.UUID(child)) == child
    assert uuid.UUID(child).version == 7
    assert child != child_run_id(str(parent), stream + "x")
