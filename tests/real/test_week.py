"""A seeded, random week of real Meltano on PostgreSQL, with lineage called once at its end.

Every source value names its table, column and run, so the warehouse itself shows where each loaded
column came from, and whether it was hashed.
"""

import random
from hashlib import md5

import pytest

from tests.support.events import pipelines
from tests.support.meltano import BIN, MeltanoProject, connector, lineage_utility

pytestmark = [pytest.mark.meltano, pytest.mark.postgres]

SEED = 12
DAYS = 7
ENVIRONMENTS = ("dev", "prod")
# Each reads only columns that stay selected, and that no other map removes.
MAPS = [
    {"public-customers": {"email": "md5(email)"}},
    {"public-customers": {"contact": "email"}},
    {"public-customers": {"contact": "md5(name)"}},
    {"public-customers": {"full_name": "name", "ssn": None}},
    {"public-orders": {"__alias__": "sales", "buyer": "md5(note)"}},
    {"public-orders": None},
]
MAPPINGS = {"transformer": ["first", "second"], "mapper-lineage": ["third"]}


class Week:
    def __init__(self, root, postgres, chance):
        self.chance, self.shop = chance, postgres.create_database("shop")
        self.warehouses = {name: postgres.create_database(name) for name in ENVIRONMENTS}
        self.tables = {"customers": ["name", "email", "ssn"], "orders": ["note", "coupon"]}
        for table, columns in self.tables.items():
            self.shop.execute(
                f"CREATE TABLE {table} (id int PRIMARY KEY, {' text, '.join(columns)} text);"
                f"INSERT INTO {table} VALUES (1)"
            )
        self.selects = {name: ["public-*.*"] for name in ENVIRONMENTS}
        self.schemas = dict.fromkeys(ENVIRONMENTS, "raw")
        self.maps = {name: chance.choice(MAPS) for names in MAPPINGS.values() for name in names}
        self.project = MeltanoProject.create(root)
        self.variables, self.truths = {}, []

    def edit_select(self, environment):
        left_out = ["!public-customers.ssn", "!public-orders.coupon", "!public-orders.*"]
        self.selects[environment] = ["public-*.*", self.chance.choice(left_out)]

    def edit_schema(self, environment):
        self.schemas[environment] = f"raw_{len(self.truths)}"

    def edit_mapping(self, _):
        self.maps[self.chance.choice(list(self.maps))] = self.chance.choice(MAPS)

    def add_source_column(self, _):
        table, column = self.chance.choice(list(self.tables)), f"extra_{len(self.truths)}"
        self.shop.execute(f"ALTER TABLE {table} ADD {column} text")
        self.tables[table].append(column)

    def drop_source_column(self, _):
        if len(self.tables["orders"]) > 1:
            self.shop.execute(f"ALTER TABLE orders DROP {self.tables['orders'].pop()}")

    def one_off_schema(self, _):
        self.variables = {"TARGET_POSTGRES_DEFAULT_TARGET_SCHEMA": f"once_{len(self.truths)}"}

    def break_a_password(self, _):
        self.variables = {f"{self.chance.choice(['TAP', 'TARGET'])}_POSTGRES_PASSWORD": "CANARY"}

    def write_config(self):
        def plugin(name, requirement, **definition):
            settings = [{"name": "password", "sensitive": True}]
            return connector(
                name, requirement, variant="meltanolabs", settings=settings, **definition
            )

        def environment(name):
            config = vars(self.warehouses[name]) | {"default_target_schema": self.schemas[name]}
            plugins = {
                "extractors": [{"name": "tap-postgres", "select": self.selects[name]}],
                "loaders": [{"name": "target-postgres", "config": config}],
            }
            return {"name": name, "config": {"plugins": plugins}}

        def mapper(name, program):
            mappings = [
                {"name": m, "config": {"stream_maps": self.maps[m]}} for m in MAPPINGS[name]
            ]
            namespace, executable = name.replace("-", "_"), str(BIN / program)
            return {
                "name": name,
                "namespace": namespace,
                "executable": executable,
                "mappings": mappings,
            }

        tap = plugin(
            "tap-postgres",
            "meltanolabs-tap-postgres==0.10.0",
            capabilities=["catalog", "discover"],
            config=vars(self.shop) | {"filter_schemas": ["public"]},
        )
        plugins = {
            "extractors": [tap],
            "loaders": [plugin("target-postgres", "meltanolabs-target-postgres==0.8.1")],
            "mappers": [
                mapper("transformer", "meltano-map-transform"),
                mapper("mapper-lineage", "mapper-lineage"),
            ],
            "utilities": [lineage_utility()],
        }
        environments = list(map(environment, ENVIRONMENTS))
        self.project.write(self.project.read() | {"plugins": plugins, "environments": environments})

    def run(self, environment):
        meanings = {}
        for table, columns in self.tables.items():
            for column in columns:
                value = f"ROWDATA {table} {column} {len(self.truths)}"
                self.shop.execute(f"UPDATE {table} SET {column} = %s", [value])
                for hashes in range(len(self.maps) + 1):
                    meanings[value] = (f"{self.shop.database}.public.{table}", column, hashes > 0)
                    value = md5(value.encode()).hexdigest()
        self.write_config()
        chain = self.chance.sample(list(self.maps), self.chance.randint(0, 3))
        command = ("--environment", environment, "run", "tap-postgres", *chain, "target-postgres")
        done = self.project.meltano(*command, env=self.variables, check=bool(not self.variables))
        self.variables = {}
        self.truths.append((environment, done.returncode == 0, self.filled(environment, meanings)))

    def filled(self, environment, meanings):
        """The origin of each column that now holds a value of this run, by table."""
        warehouse, tables = self.warehouses[environment], {}
        for table in warehouse.columns():
            for (row,) in warehouse.execute(f"SELECT to_json(t) FROM {table} t"):
                origins = {c: [meanings[value]] for c, value in row.items() if value in meanings}
                tables |= {table: origins} if origins else {}
        return tables


@pytest.fixture(scope="module")
def week(tmp_path_factory, postgres):
    chance = random.Random(SEED)
    week = Week(tmp_path_factory.mktemp("week"), postgres, chance)
    edits = [
        *[week.edit_select, week.edit_mapping] * 3,
        *[week.edit_schema, week.add_source_column, week.one_off_schema] * 2,
        *[week.drop_source_column, week.break_a_password],
    ]
    chance.shuffle(edits)
    for edit, environment in zip(edits, ENVIRONMENTS * DAYS, strict=True):
        edit(environment)
        week.run(environment)
    return week


@pytest.fixture(scope="module")
def events(week):
    return week.project.events("--all-environments")


def claimed(streams):
    """As `Week.filled`. The key, and the loader's own columns, hold no value of the run."""
    tables = {}
    for output in (output for event in streams.values() for output in event["outputs"]):
        fields = output["facets"]["columnLineage"]["fields"]
        tables[output["name"]] = {
            column["name"]: [
                (source["name"], source["field"], source["transformations"][0]["masking"])
                for source in fields.get(column["name"], {"inputFields": []})["inputFields"]
            ]
            for column in output["facets"]["schema"]["fields"]
            if column["name"] != "id" and not column["name"].startswith("_sdc")
        }
    return tables


def test_every_run_has_the_tables_columns_and_masking_that_the_warehouse_held(week, events):
    for (event, streams), truth in zip(pipelines(events), week.truths, strict=True):
        pipeline, completed = (
            event["run"]["facets"]["meltano_pipeline"],
            event["eventType"] == "COMPLETE",
        )
        assert (pipeline["environment"], completed, claimed(streams) if completed else {}) == truth
    assert {completed for _, completed, _ in week.truths} == {True, False}


def test_nothing_secret_is_recorded(week, events):
    log = (week.project.root / "logs" / "meltano.jsonl").read_text()
    records = [line for line in log.splitlines() if "Lineage record" in line]
    assert len(records) > 2 * DAYS
    assert [text for text in (*records, str(events)) if "CANARY" in text or "ROWDATA" in text] == []
