"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests.support.environment import LOOPBACK, free_port, require_program, run


@dataclass(frozen=True)
class Database:
    """One database of the server. Its fields are named as most Singer connectors name them."""

    port: int
    host: str = LOOPBACK
    database: str = "postgres"
    user: str = "lineage"
    password: str = "CANARY-postgres-password"

    @property
    def url(self):
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{self.database}"

    def execute(self, statement, parameters=None):
        """Run SQL and return its rows, if it has any."""
        import psycopg

        with psycopg.connect(
            host=self.host,
            port=self.port,
            dbname=self.database,
            user=self.user,
            password=self.password,
            autocommit=True,
        ) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    def create_database(self, prefix="test"):
        """A new, empty database on the same server."""
        name = f"{prefix}_{uuid.uuid4().hex[:8]}"
        self.execute(f'CREATE DATABASE "{name}"')
        return replace(self, database=name)

    def columns(self):
        """The column names of each `database.schema.table`, from `information_schema`."""
        return dict(
            self.execute(
                """
                SELECT concat_ws('.', table_catalog, table_schema, table_name),
                       array_agg(column_name::text ORDER BY ordinal_position)
                FROM information_schema.columns
                WHERE table_schema NOT IN ('pg_catalog', 'information_schema')
                GROUP BY 1
                """
            )
        )


@contextmanager
def running_postgres():
    """Start a server, yield its `postgres` database, and leave nothing behind."""
    debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    pg_ctl = require_program("pg_ctl", *debian_folders)
    server = Database(port=free_port())

    # Not under pytest's temporary folder, which the postgres user may not enter.
    with tempfile.TemporaryDirectory(prefix="lineage-postgres-") as folder:
        owner = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            owner = {"user": "postgres", "group": "postgres"}
            shutil.chown(folder, **owner)

        def control(*arguments):
            run(pg_ctl, "--pgdata=data", *arguments, cwd=folder, **owner)

        password = Path(folder, "password")
        password.write_text(server.password)
        password.chmod(0o644)
        control(
            "initdb",
            f"--options=--username={server.user} --pwfile={password.name} --auth=scram-sha-256"
            " --encoding=UTF8 --locale=C --no-sync",
        )
        control(
            "start",
            "--log=server.log",
            f"--options=-h {server.host} -p {server.port} -c unix_socket_directories= -c fsync=off"
            " -c wal_level=logical",
        )
        try:
            yield server
        finally:
            control("stop", "--mode=immediate")
