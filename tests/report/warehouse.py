"""Events for a small, invented warehouse: sources, raw tables, models, charts and a dashboard."""

from datetime import datetime, timedelta, timezone

START = datetime(2026, 3, 2, 6, tzinfo=timezone.utc)
SHOP, WAREHOUSE, BI = "postgres://shop:5432", "snowflake://analytics", "superset://bi"
STEPS = {
    "copied": {"type": "DIRECT", "subtype": "IDENTITY"},
    "transformed": {"type": "DIRECT", "subtype": "TRANSFORMATION"},
    "aggregated": {"type": "DIRECT", "subtype": "AGGREGATION"},
    "masked": {"type": "DIRECT", "subtype": "TRANSFORMATION", "masking": True},
    "filter": {"type": "INDIRECT", "subtype": "FILTER"},
    "join": {"type": "INDIRECT", "subtype": "JOIN"},
}


def origin(source, column, kind="copied", expression=None):
    step = STEPS[kind] | {"description": expression}
    name = {key: source[key] for key in ("namespace", "name")}
    return name | {"field": column, "transformations": [step]}


def dataset(namespace, name, columns, rows=(), **facets):
    """`columns` maps a name to its type, or to a tuple of its type and its origins."""
    columns = {key: (spec,) if isinstance(spec, str) else spec for key, spec in columns.items()}
    origins = {key: {"inputFields": spec[1:]} for key, spec in columns.items() if spec[1:]}
    facets["schema"] = {"fields": [{"name": key, "type": spec[0]} for key, spec in columns.items()]}
    facets["columnLineage"] = {"fields": origins, "dataset": rows}
    return {"namespace": namespace, "name": name, "facets": facets}


def copies(source, *left_out):
    fields = (f for f in source["facets"]["schema"]["fields"] if f["name"] not in left_out)
    return {field["name"]: (field["type"], origin(source, field["name"])) for field in fields}


def job(name, inputs, outputs, **provenance):
    """A job event, such as a SQL file's."""
    facets = {"meltano_job": provenance} if provenance else {}
    return {
        "eventTime": START.isoformat(),
        "job": {"namespace": "meltano", "name": name, "facets": facets},
        "inputs": inputs,
        "outputs": outputs,
    }


def run(
    name,
    inputs=(),
    outputs=(),
    *,
    day=0,
    seconds=4,
    rows=None,
    parent=None,
    error=None,
    kind=None,
    block=None,
    **provenance,
):
    """A run's START and its terminal event."""
    facets = {"meltano_stream": provenance, "errorMessage": {"message": error}}
    if parent:
        facets["parent"] = {"run": {"runId": f"{parent}@{day}"}}
    if block:
        facets["meltano_pipeline" if kind == "PIPELINE" else "meltano_command"] = block
    count = {"rowCount": rows}
    event = job(
        name,
        [each | {"inputFacets": {"inputStatistics": count}} for each in inputs],
        [each | {"outputFacets": {"outputStatistics": count}} for each in outputs],
    ) | {"run": {"runId": f"{name}@{day}", "facets": facets}}
    if kind:
        event["job"]["facets"]["jobType"] = {"jobType": kind}
    began = START + timedelta(days=day)
    ends = (("START", began), ("FAIL" if error else "COMPLETE", began + timedelta(seconds=seconds)))
    return [event | {"eventType": kind, "eventTime": time.isoformat()} for kind, time in ends]


def pipeline(name, **options):
    extractor, loader = name.removeprefix("prod.").split("-to-")
    return run(name, kind="PIPELINE", block={"extractor": extractor, "loader": loader}, **options)


def _personal(*columns):
    return {"tags": [{"key": "pii", "value": "true", "field": column} for column in columns]}


ID, TEXT, MONEY, TIME = "integer", "string", "number", "timestamp"
customers = dataset(
    SHOP,
    "shop.public.customers",
    {"id": ID, "name": TEXT, "email": TEXT, "phone": TEXT, "ssn": TEXT, "country": TEXT},
    tags=_personal("email", "phone", "ssn"),
)
orders = dataset(
    SHOP,
    "shop.public.orders",
    {"id": ID, "customer_id": ID, "status": TEXT, "cents": ID, "placed_at": TIME}
    | {f"custom_{n}": TEXT for n in range(1, 16)},
)
tickets = dataset("zendesk://support", "tickets", {"id": ID, "subject": TEXT, "opened_at": TIME})
raw_customers = dataset(
    WAREHOUSE,
    "dw.raw.customers",
    copies(customers, "email", "phone", "ssn")
    | {"email_hash": (TEXT, origin(customers, "email", "masked", "md5(email)"))},
)
raw_orders = dataset(WAREHOUSE, "dw.raw.orders", copies(orders))
raw_tickets = dataset(WAREHOUSE, "dw.raw.tickets", copies(tickets))
stg_customers = dataset(WAREHOUSE, "dw.staging.stg_customers", copies(raw_customers))
stg_orders = dataset(
    WAREHOUSE,
    "dw.staging.stg_orders",
    {
        "order_id": (ID, origin(raw_orders, "id")),
        "customer_id": (ID, origin(raw_orders, "customer_id")),
        "amount": (MONEY, origin(raw_orders, "cents", "transformed", "cents / 100.0")),
        "placed_at": (TIME, origin(raw_orders, "placed_at")),
    },
    rows=[origin(raw_orders, "status", "filter", "status <> ''")],
)
dim_customers = dataset(
    WAREHOUSE,
    "dw.marts.dim_customers",
    copies(stg_customers)
    | {"lifetime_value": (MONEY, origin(stg_orders, "amount", "aggregated", "SUM(amount)"))},
    rows=[origin(stg_orders, "customer_id", "join")],
    documentation={"description": "One row for each customer."},
)
fct_orders = dataset(WAREHOUSE, "dw.marts.fct_orders", copies(stg_orders))
revenue = dataset(
    BI,
    "Revenue by month",
    {
        "month": (TIME, origin(fct_orders, "placed_at", "transformed", "MONTH(placed_at)")),
        "revenue": (MONEY, origin(fct_orders, "amount", "aggregated", "SUM(amount)")),
    },
    datasetType={"datasetType": "CHART"},
)
best = dataset(
    BI,
    "Top customers",
    copies(dim_customers, "id", "country"),
    datasetType={"datasetType": "CHART"},
)
sales = dataset(BI, "Sales", {}, datasetType={"datasetType": "DASHBOARD"})

LOAD, SUPPORT = "prod.tap-postgres-to-target-snowflake", "prod.tap-zendesk-to-target-snowflake"
ERROR = "tap-zendesk exited with code 1 (HTTPError)"
GAP = {"reason": "The chart's SQL holds a template.", "fix": "Save its query as a dataset."}
MODELS = [
    ([raw_customers], stg_customers),
    ([raw_orders], stg_orders),
    ([stg_customers, stg_orders], dim_customers),
    ([stg_orders], fct_orders),
]


def events():
    """Three days of runs. On the last, the support pipeline fails."""
    left = {"unselected": ["ssn"], "dropped": {"phone": "mask-pii"}}
    for day in range(3):
        stream = {"day": day, "parent": LOAD, "kind": "STREAM"}
        yield from pipeline(LOAD, day=day, seconds=75 + day * 10)
        yield from run(
            f"{LOAD}.customers", [customers], [raw_customers], rows=1200, **stream, **left
        )
        yield from run(f"{LOAD}.orders", [orders], [raw_orders], rows=48000 + day, **stream)
        ending = {"day": day, "error": ERROR if day == 2 else None, "seconds": 12}
        yield from pipeline(SUPPORT, **ending)
        ending |= {"parent": SUPPORT, "kind": "STREAM"}
        yield from run(f"{SUPPORT}.tickets", [tickets], [raw_tickets], **ending)
        yield from run("dbt.build", day=day, seconds=41)
        for inputs, model in MODELS:
            yield from run(f"dbt.{model['name']}", inputs, [model], day=day, parent="dbt.build")
    yield job("superset.revenue", [fct_orders], [revenue])
    yield job("superset.top-customers", [dim_customers], [best], gaps=[GAP])
    yield job("superset.sales", [revenue, best], [sales])
