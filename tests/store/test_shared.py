"""What only a store on PostgreSQL does. Tests with `each_store` run on it too."""

import json
import shutil
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.errors import BusyError, StoreDownError
from meltano_lineage.store.copying import merge
from meltano_lineage.store.database import Texts, among
from meltano_lineage.store.marquez_notes import MarquezNotes
from meltano_lineage.store.opening import open_store
from meltano_lineage.store.schema_names import schema_of
from tests.support.environment import free_port
from tests.support.postgres import Database
from tests.support.publishing import keys, publish
from tests.support.receiver import receiving
from tests.support.recordings import Recording

on_postgres = pytest.mark.postgres
NO_STORE = {"LINEAGE_STORE": ""}


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-sdk-incremental", tmp_path)


@pytest.fixture
def server():
    with receiving() as receiver:
        yield receiver


def opened(url, project="shop"):
    return closing(open_store(Path(), url, project))


def schema(url):
    return url.rpartition("=")[2]


def locked_out(url, postgres):
    return {"LINEAGE_STORE": url.replace(postgres.password, "CANARY-wrong")}


def without_history(shop, folder):
    ignored = shutil.ignore_patterns(".meltano", "logs")
    return Recording(shutil.copytree(shop.root, folder, ignore=ignored))


def test_sqlite_does_not_import_psycopg_and_a_store_says_that_it_needs_it(shop):
    code = "import sys; sys.modules['psycopg'] = None; import meltano_lineage.cli as c; c.main()"

    def call():
        return subprocess.run([sys.executable, "-c", code], cwd=shop.root, capture_output=True)

    assert call().returncode == 0
    shop.configure(store=Database(free_port()).url)
    assert b"` psycopg[binary]` to the end" in call().stderr


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:CANARY@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:{port}/db?password=CANARY",
        "postgresql://me:CANARY%zz@127.0.0.1:{port}/db",
        "postgresql://me:x@CANARY@127.0.0.1:{port}/db",
        "postgresql://me:x/CANARY@127.0.0.1:{port}/db",
        "postgresql://me:x@127.0.0.1:{port}/db?CANARY=1",
        "postgresql://me:CANARY",
        "mysql://me:CANARY@127.0.0.1:{port}/db",
    ],
)
def test_no_error_has_the_password(url):
    with pytest.raises(StoreDownError) as caught, opened(url.format(port=free_port())):
        pass
    error = caught.value
    assert "CANARY" not in str(error)
    assert error.__context__ is None or error.__suppress_context__


def test_each_project_has_its_own_schema():
    names = {schema_of(each) for each in ("a-b", "a_b", "A_b", "x" * 99, "x" * 98)}
    assert len(names) == 5
    assert all(len(name) <= 63 and name.isidentifier() for name in names)


@on_postgres
def test_sixteen_workers_create_it_at_once_and_projects_stay_apart(database):
    def work(number):
        with opened(database.url, f"shop{number % 2}") as store:
            store.save_document(f"worker {number}", number)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    assert database.execute("SELECT count(*) FROM meltano_lineage_shop1.documents") == [(8,)]
    assert not any(".public." in table for table in database.columns())


@pytest.mark.parametrize("project_id", [None, "", str(uuid.UUID(int=0))])
def test_a_project_with_no_id_is_refused(project_id):
    url = Database(free_port()).url
    with pytest.raises(StoreDownError, match="no `project_id`"), opened(url, project_id):
        pass


@on_postgres
def test_ids_that_meltano_makes_up_start_one_history_and_the_rest_are_told_its_id(database):
    def container(project_id):
        try:
            with opened(database.url, project_id):
                return None
        except StoreDownError as error:
            return str(error)

    ids = [str(uuid.uuid4()) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        said = dict(zip(ids, pool.map(container, ids), strict=True))
    [first] = (each for each in ids if not said[each])
    assert all(f"`project_id: {first}`" in said[each] for each in ids if each != first)
    assert container(first) is container("typed-by-hand") is None
    with opened(f"{database.url}?schema=other", str(uuid.uuid4())):
        assert len({table.split(".")[1] for table in database.columns()}) == 3


@on_postgres
def test_a_step_with_an_unknown_id_warns_and_still_publishes(database, shop, server):
    with opened(database.url, str(uuid.uuid4())):
        env = {"LINEAGE_STORE": database.url}
    assert "may have made up" in shop.cli("status", env=env, status=1).stderr
    assert "may have made up" in publish(shop, server, "--tolerate-outage", env=env).stderr
    assert server.accepted == shop.events(env=NO_STORE)


@on_postgres
def test_text_with_a_nul_is_kept(shared_store):
    with opened(shared_store) as store:
        store.save_document("a\0b", "c\0d")
        query = f"SELECT key FROM documents WHERE key {among('keys')}"
        assert store.rows(query, {"keys": Texts(["a\0b"])}) == [("a\0b",)]
        assert store.document("a\0b", str) == "c\0d"


@on_postgres
def test_a_lock_dies_with_its_holder_who_writes_no_more(shared_store, postgres):
    with opened(shared_store) as holder, opened(shared_store) as other:
        with holder.lock("publish"):
            with pytest.raises(BusyError), other.lock("publish", 0.05):
                pass
            with pytest.raises(Overdue), interrupted_at(time.monotonic() + 0.1):
                other.rows("SELECT pg_sleep(5)")
            postgres.execute(
                "SELECT pg_terminate_backend(%s)", *holder.rows("SELECT pg_backend_pid()")
            )
            with other.lock("publish", 5):
                for _ in range(2):
                    with pytest.raises(StoreDownError):
                        holder.save_document("late", 1)
        assert holder.document("late", int) is None


@on_postgres
def test_a_newer_format_is_refused_also_while_connected(shared_store, postgres):
    with opened(shared_store) as store:
        postgres.execute(f"UPDATE {schema(shared_store)}.lineage_format SET version = 99")
        postgres.execute(f"DROP TABLE {schema(shared_store)}.efforts")
        for attempt in (
            lambda: store.save_document("key", 1),
            lambda: store.lock("read").__enter__(),
            lambda: store.rows("SELECT * FROM efforts"),
            lambda: opened(shared_store),
        ):
            with pytest.raises(StoreDownError, match="has format 99"):
                attempt()
    assert postgres.execute(f"SELECT * FROM {schema(shared_store)}.documents") == []


@on_postgres
def test_a_role_that_may_only_read_answers_for_all(database, tmp_path, server):
    shop = Recording.copy("v4-dbt", tmp_path)
    worker = {"LINEAGE_STORE": f"{database.url}?schema=lineage"}
    shop.cli("snapshot", env=worker)
    reader = replace(database, user=database.database)
    database.execute(
        f"""CREATE ROLE {reader.user} LOGIN PASSWORD '{reader.password}';
        REVOKE TEMP ON DATABASE {database.database} FROM PUBLIC;
        GRANT USAGE ON SCHEMA lineage TO {reader.user};
        GRANT SELECT ON ALL TABLES IN SCHEMA lineage TO {reader.user}"""
    )
    laptop = without_history(shop, tmp_path / "laptop")
    env = {"LINEAGE_STORE": f"{reader.url}?schema=lineage"}

    assert laptop.events(env=env) == shop.events(env=NO_STORE) != []
    for question in (["down", "*"], ["status"], ["diff"], ["plan"]):
        expected, found = (
            shop.cli(*question, env=worker, status=None),
            laptop.cli(*question, env=env, status=None),
        )
        assert (found.returncode, found.stdout) == (expected.returncode, expected.stdout)
    laptop.cli("report", "-o", "page.html", env=env)
    assert "not writable" in publish(laptop, server, env=env, status=1).stderr


@on_postgres
def test_a_history_moves_with_its_deliveries(shop, server, shared_store, tmp_path):
    events = shop.events(env=NO_STORE)
    publish(shop, server, "--since", events[8]["eventTime"], env=NO_STORE)
    assert "no shared store" in shop.cli("migrate", env=NO_STORE, status=1).stderr
    assert "Added 4 runs" in shop.cli("migrate").stderr
    worker = without_history(shop, tmp_path / "worker")
    assert worker.events() == events
    publish(worker, server)
    assert "Added 0 runs" in shop.cli("migrate").stderr
    publish(shop, server)
    assert keys(server.accepted) == keys(events)


@on_postgres
def test_a_step_goes_on_while_it_is_down_and_sends_nothing_twice(
    shop, server, shared_store, postgres
):
    events, lines = shop.events(env=NO_STORE), shop.log.read_text().splitlines(keepends=True)
    shutil.rmtree(shop.root / ".meltano/lineage")
    second = datetime.fromisoformat(events[8]["eventTime"].replace("Z", "+00:00"))
    early = [
        line for line in lines if json.loads(line)["timestamp"][:23] < f"{second:%FT%T.%f}"[:23]
    ]
    shop.log.write_text("".join(early))
    publish(shop, server)
    assert len(server.accepted) == 8
    [read] = shop.root.glob(".meltano/lineage/*.read")
    read.write_text(str(second.timestamp() - 0.01))  # as if the runs were not recorded long ago
    shop.log.write_text("".join(lines))

    down = locked_out(shared_store, postgres)
    assert "Cannot reach the store" in publish(shop, server, env=down, status=1).stderr
    said = publish(shop, server, "--tolerate-outage", "--debug", env=down).stderr
    assert "goes on without it" in said
    assert "CANARY" not in said
    assert server.accepted == events

    assert "Nothing new" in publish(shop, server).stderr
    assert shop.events() == server.accepted == events


@on_postgres
@pytest.mark.parametrize("fault", ["hangs", "stays busy", "is read-only"])
def test_a_step_goes_on_without_a_store_that_takes_the_connection_but(
    shop, server, database, fault
):
    import psycopg

    env = {"LINEAGE_STORE": f"{database.url}?schema=lineage", "LINEAGE_STEP_SECONDS": "6"}
    with opened(env["LINEAGE_STORE"]) as other, ExitStack() as held:
        if fault == "hangs":
            held.enter_context(psycopg.connect(database.url)).execute("LOCK lineage.lineage_format")
        elif fault == "stays busy":
            held.enter_context(other.lock("read"))
        else:
            env["PGOPTIONS"] = "-c default_transaction_read_only=on"
        assert "goes on without it" in publish(shop, server, "--tolerate-outage", env=env).stderr
    assert server.accepted
    publish(shop, server, env=env | {"PGOPTIONS": ""})
    assert server.accepted == shop.events(env=NO_STORE)


@on_postgres
def test_a_run_that_ended_during_an_outage_ends_in_the_shared_store(
    shop, server, shared_store, postgres
):
    lines = shop.log.read_text().splitlines(keepends=True)
    shop.log.write_text("".join(lines[:-8]))
    (shop.root / ".meltano/meltano.db").unlink(missing_ok=True)
    shop.cli()
    assert ("RUNNING",) in shop.execute("SELECT result FROM runs")
    shop.log.write_text("".join(lines))
    publish(shop, server, "--tolerate-outage", env=locked_out(shared_store, postgres))
    publish(shop, server)
    assert server.accepted == shop.events(env=NO_STORE)


@on_postgres
def test_the_column_types_sent_during_an_outage_are_handed_over(shared_store, tmp_path):
    table, text, number = DatasetName("db", "orders"), ("string",) * 2, ("number",) * 2
    with opened(shared_store) as shared, closing(open_store(tmp_path, None, None)) as local:
        MarquezNotes(shared, "url").save_types(table, {"id": number})
        MarquezNotes(local, "url").save_types(table, {"id": text, "new": text})
        merge(local, shared, since=0)
        assert MarquezNotes(shared, "url").types(table) == {"id": number, "new": text}
