"""A stand-in for Superset's client, with fixed answers."""

import json

import msgspec

from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings.utility import SupersetServer
from meltano_lineage.sources.superset.reading import read_superset
from meltano_lineage.sql.cache import Analyser

SERVER = SupersetServer(url="http://superset.invalid")
POSTGRES = "postgresql+psycopg2://me:XXXXXXXXXX@db/dwh"


class Answers:
    """One dashboard with one chart, of a dataset `t` whose columns are a, b, c and d."""

    url = SERVER.url

    def __init__(self, uri=POSTGRES, viz_type="table", form=(), filters=(), **dataset):
        self.dataset = {
            "id": 1,
            "table_name": "t",
            "database": {"id": 1, "database_name": "Warehouse"},
            "columns": [{"column_name": name} for name in "abcd"],
            "metrics": [{"metric_name": "m", "expression": "SUM(t.d)"}],
        } | dataset
        chart = {"id": 1, "viz_type": viz_type, "params": json.dumps(dict(form))}
        chart |= {"datasource_id": 1, "datasource_type": "table", "dashboards": [{"id": 1}]}
        self.paths = {
            "/chart/": [chart],
            "/dashboard/": [{"id": 1, "url": "/", "published": True}],
            "/dashboard/1": {"json_metadata": json.dumps({"native_filter_configuration": filters})},
            "/dataset/1": self.dataset,
            "/database/1/connection": {"sqlalchemy_uri": uri},
        }

    def if_allowed(self, path, query=None):
        return self.paths.get(path)

    everything = if_allowed

    def get(self, path):
        return {"result": self.paths[path]}

    def read(self, *tables):
        transforms = read_superset(self, SERVER, Analyser(Warehouse(tables)))
        for each in transforms:
            listed = {(t.name, c.name) for t in each.inputs for c in t.columns or ()}
            [output] = each.outputs
            for origins in (*output.origins.values(), output.row_origins):
                assert {(origin.dataset, origin.column) for origin in origins} <= listed
        assert b"CANARY" not in msgspec.json.encode(transforms)
        return transforms
