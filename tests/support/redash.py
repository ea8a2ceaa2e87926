"""A loopback server with the answers that a real Redash 26.08 gave to two users.

In the recording, keys and all that must not leave are CANARY or 76543. Ports and paths are
replaced, and avatars and the browser's config are left out.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings import Settings
from meltano_lineage.settings.utility import RedashServer
from meltano_lineage.sources.redash.reading import read_redash
from meltano_lineage.sql.cache import Analyser
from tests.support.environment import LOOPBACK
from tests.support.receiver import serving

RECORDING = Path(__file__).parents[1] / "redash" / "recording"
ADMIN, READER = "CANARY-admin", "CANARY-reader"
NAMESPACE = "postgres://127.0.0.1:5432"
TABLES = {
    "customers": "id name email updated_at",
    "orders": "id customer_id total updated_at",
    "refunds": "id order_id updated_at",
}
_NO_KEY = 404, {"message": "Couldn't find resource. Please login and try again."}
_NO_PAGE = 400, {"message": "Page is out of range."}


def recorded(name):
    return json.loads((RECORDING / f"{name}.json").read_text())


def warehouse():
    return Warehouse(
        Dataset(
            DatasetName(NAMESPACE, f"logs_dwh_a.raw.{table}"),
            [Column(name, "any") for name in columns.split()],
        )
        for table, columns in TABLES.items()
    )


class Redash(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.answers = {ADMIN: recorded("admin"), READER: recorded("reader")}
        self.asked = []
        self.before = lambda path: None
        """Called with each request. It may give (status, body, headers) to answer with."""

    @property
    def queries(self):
        """The administrator's list, newest first."""
        return self.answers[ADMIN]["/queries"][1]["results"]

    def archive(self, kind, is_chosen):
        answers = self.answers[ADMIN]
        listed = answers[f"/{kind}"][1]["results"]
        for item in [each for each in listed if is_chosen(each["id"])]:
            listed.remove(item)
            answers[f"/{kind}/{item['id']}"] = 200, item | {"is_archived": True}

    def answer(self, key, path, query):
        self.asked.append(path)
        if instead := self.before(path):
            return instead
        if key not in self.answers:
            return _NO_KEY
        status, body = self.answers[key][path]
        if "page" not in query:
            return status, body
        size, items = int(query["page_size"]), body["results"]
        start = (int(query["page"]) - 1) * size
        if start >= len(items) > 0:
            return _NO_PAGE
        return status, body | {"count": len(items), "results": items[start : start + size]}

    def read(self, key=ADMIN, last=(), **server):
        """The jobs, by their kind and id, such as `query.1`."""
        settings = Settings(redash=RedashServer(**{"url": self.url} | server), redash_api_key=key)
        jobs = read_redash(settings, Analyser(warehouse()), list(last))
        return {".".join(job.name.split(".")[1:3]): job for job in jobs}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, key = urlsplit(self.path), self.headers["Authorization"].removeprefix("Key ")
        path = url.path.removeprefix("/api")
        status, body, *headers = self.server.answer(key, path, dict(parse_qsl(url.query)))
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


def replaying():
    return serving(Redash())
