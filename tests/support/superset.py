"""A throwaway Apache Superset on loopback, and a client that fills it as its administrator."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import requests

from meltano_lineage.settings import Settings
from meltano_lineage.settings.utility import SupersetServer
from tests.support.environment import LOOPBACK, free_port, run
from tests.support.java import serving
from tests.support.tools import tool

REQUIREMENTS = (
    "apache-superset==6.1.0",
    # Superset does not start, or cannot reach PostgreSQL, without these.
    *("rich", "cachetools", "flask-caching<2.4", "psycopg2-binary"),
)
ADMIN = "admin"
PASSWORD = "CANARY-superset-password"

CONFIG = """
import os

SECRET_KEY = "a key for a server that lives as long as the tests"
SQLALCHEMY_DATABASE_URI = f"sqlite:///{os.environ['SUPERSET_HOME']}/superset.db"
WTF_CSRF_ENABLED = True
RATELIMIT_ENABLED = False
FAB_PASSWORD_HASH_METHOD = "pbkdf2:sha256:1"
FEATURE_FLAGS = {"TAGGING_SYSTEM": True, "ENABLE_TEMPLATE_PROCESSING": True}
LOG_LEVEL = "WARNING"

from sqlalchemy import event
from sqlalchemy.engine import Engine

@event.listens_for(Engine, "connect")
def never_wait_for_the_disk(connection, _):
    if type(connection).__module__ == "sqlite3":
        connection.execute("PRAGMA synchronous = OFF")
"""

# `superset db upgrade`, `fab create-admin` and `init`, for the price of one start.
PREPARE = f"""
from flask_migrate import upgrade
from superset.app import create_app

with create_app().app_context():
    from superset import appbuilder, security_manager as users

    upgrade()
    appbuilder.add_permissions(update_perms=True)
    users.sync_role_definitions()
    role = users.find_role("Admin")
    assert users.add_user({ADMIN!r}, "Ad", "Min", "admin@localhost", role, {PASSWORD!r})
"""

SERVE = """
import sys
from superset.app import create_app
from werkzeug.serving import run_simple

run_simple(sys.argv[1], int(sys.argv[2]), create_app())
"""


class Superset:
    """Paths are under `/api/v1`. Each `create_*` takes further fields of the API, and gives an id.

    All tests share the server, and two datasets cannot share a table name, whatever their schema.
    """

    def __init__(self, url):
        self.url = url
        self._session = requests.Session()
        self._session.trust_env = False

    def settings(self, username=ADMIN, **server):
        """The product's settings for this server."""
        server = SupersetServer(url=self.url, username=username, **server)
        return Settings(superset=server, superset_password=PASSWORD)

    def tokens(self, username=ADMIN):
        """An `access_token` and a `refresh_token`."""
        login = {"username": username, "password": PASSWORD, "provider": "db", "refresh": True}
        return requests.post(f"{self.url}/api/v1/security/login", json=login, timeout=60).json()

    def call(self, method, path, body=None, **query):
        def send():
            address, params = f"{self.url}/api/v1{path}", query and {"q": json.dumps(query)}
            return self._session.request(method, address, json=body, params=params, timeout=60)

        headers = self._session.headers
        if "Authorization" not in headers or (response := send()).status_code == 401:
            headers["Authorization"] = f"Bearer {self.tokens()['access_token']}"
            headers["X-CSRFToken"] = self.get("/security/csrf_token/")
            response = send()
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def get(self, path, **query):
        return self.call("GET", path, **query)["result"]

    def put(self, path, **fields):
        return self.call("PUT", path, fields)

    def create_database(self, database, label=None, **fields):
        """Connect a database of the `postgres` fixture."""
        login = f"{database.user}:{database.password}"
        uri = f"postgresql://{login}@{database.host}:{database.port}/{database.database}"
        label = label or database.database
        return self._create("/database/", database_name=label, sqlalchemy_uri=uri, **fields)

    def create_dataset(self, database_id, name, schema="public", **fields):
        """A table that exists, or with `sql` a virtual dataset."""
        fields |= {"database": database_id, "table_name": name, "schema": schema}
        return self._create("/dataset/", **fields)

    def extend_dataset(self, dataset_id, calculated=None, metrics=None):
        """Add calculated columns and saved metrics, each a mapping from name to SQL."""
        dataset, body = self.get(f"/dataset/{dataset_id}"), {}
        for part, key, added in (
            ("columns", "column_name", calculated),
            ("metrics", "metric_name", metrics),
        ):
            body[part] = [{"id": old["id"], key: old[key]} for old in dataset[part]]
            body[part] += [{key: name, "expression": sql} for name, sql in (added or {}).items()]
        for metric, old in zip(body["metrics"], dataset["metrics"], strict=False):
            metric["expression"] = old["expression"]
        self.put(f"/dataset/{dataset_id}", **body)

    def create_chart(self, dataset_id, title, dashboards=(), viz_type="table", **form_data):
        """Here the further fields are the chart's form data, such as `groupby` and `metrics`."""
        form_data |= {"viz_type": viz_type, "datasource": f"{dataset_id}__table"}
        return self._create(
            "/chart/",
            slice_name=title,
            viz_type=viz_type,
            datasource_id=dataset_id,
            datasource_type="table",
            dashboards=list(dashboards),
            params=json.dumps(form_data),
        )

    def create_dashboard(self, title, *, published=True, filters=(), **fields):
        """`filters` are native filters, each a dataset's id and a column's name."""
        native = [
            {
                "id": f"NATIVE_FILTER-{number}",
                "name": column,
                "filterType": "filter_select",
                "targets": [{"datasetId": dataset_id, "column": {"name": column}}],
            }
            for number, (dataset_id, column) in enumerate(filters)
        ]
        fields.setdefault("json_metadata", json.dumps({"native_filter_configuration": native}))
        return self._create("/dashboard/", dashboard_title=title, published=published, **fields)

    def create_user(self, role, **fields):
        """The name of a new user, whose password is PASSWORD."""
        name = fields.pop("username", f"{role.lower()}_{uuid.uuid4().hex[:8]}")
        roles = [each["id"] for each in self.get("/security/roles/") if each["name"] == role]
        person = {"first_name": role, "last_name": name, "email": f"{name}@example.com"}
        account = {"username": name, "password": PASSWORD, "roles": roles, "active": True}
        self._create("/security/users/", **person | account | fields)
        return name

    def close(self):
        self._session.close()

    def _create(self, path, **fields):
        return self.call("POST", path, fields)["id"]


@contextmanager
def running_superset():
    """Start Superset with nothing in it but its administrator, and leave nothing behind."""
    python = tool("superset", *REQUIREMENTS) / "python"
    with tempfile.TemporaryDirectory() as folder:
        home, port = Path(folder), free_port()
        (home / "config.py").write_text(CONFIG)
        program = (
            *("env", "-i", f"PATH={os.defpath}", f"HOME={home}", "SCARF_ANALYTICS=false"),
            *(f"SUPERSET_HOME={home}", f"SUPERSET_CONFIG_PATH={home / 'config.py'}", python, "-c"),
        )
        recipe = hashlib.sha256((CONFIG + PREPARE).encode()).hexdigest()[:12]
        _prepare(program, home / "superset.db", python.parents[1] / f"metadata-{recipe}.db")
        server = Superset(f"http://{LOOPBACK}:{port}")
        command = [*program, SERVE, LOOPBACK, str(port)]
        with serving(command, home / "server.log", lambda: _is_healthy(server.url)):
            yield server
            server.close()


def _prepare(program, metadata, cached):
    with cached.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if cached.exists():
            shutil.copy(cached, metadata)
        else:
            run(*program, PREPARE, cwd=metadata.parent)
            shutil.copy(metadata, cached.with_suffix(".part")).rename(cached)


def _is_healthy(url):
    try:
        return requests.get(f"{url}/health", timeout=5).ok
    except requests.RequestException:
        return False
