"""Small events as other producers write them."""

import json
import uuid


def dataset(name, columns=None, namespace="db", **lineage):
    """`lineage` gives a column's sources as `table.column`, or (that, subtype[, masking])."""
    facets = {}
    if columns is not None:
        typed = columns if isinstance(columns, dict) else dict.fromkeys(columns, "text")
        facets["schema"] = {"fields": [{"name": n, "type": t} for n, t in typed.items()]}
    if lineage:
        rows = [_input(source, namespace) for source in lineage.pop("_rows", ())]
        fields = {
            c: {"inputFields": [_input(s, namespace) for s in of]} for c, of in lineage.items()
        }
        facets["columnLineage"] = {"fields": fields, "dataset": rows}
    return {"namespace": namespace, "name": name, "facets": facets}


def _input(source, namespace):
    name, subtype, *masking = (source, "IDENTITY") if isinstance(source, str) else source
    table, _, column = name.rpartition(".")
    kind = "DIRECT" if subtype in ("IDENTITY", "TRANSFORMATION", "AGGREGATION") else "INDIRECT"
    step = {"type": kind, "subtype": subtype, "masking": any(masking)}
    return {"namespace": namespace, "name": table, "field": column, "transformations": [step]}


def event(job, inputs=(), outputs=(), *, result="COMPLETE", day=1, run=None):
    return {
        "eventType": result,
        "eventTime": f"2027-01-{day:02}T00:00:00Z",
        "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{job} {run or day}"))},
        "job": {"namespace": "other", "name": job},
        "inputs": [dataset(i) if isinstance(i, str) else i for i in inputs],
        "outputs": [dataset(o) if isinstance(o, str) else o for o in outputs],
        "producer": "urn:other",
    }


def save(path, events):
    path.write_text("".join(json.dumps(each) + "\n" for each in events))
    return path
