"""A Meltano project with real dbt on PostgreSQL, beside a real Superset."""

import json

from typer.testing import CliRunner

from meltano_lineage.cli.superset import app
from tests.real.test_dbt import DBT, write
from tests.support.meltano import MeltanoProject, lineage_utility
from tests.support.superset import ADMIN, PASSWORD
from tests.support.tools import tool


class DbtProject:
    def __init__(self, root, database, files, **server):
        self.root, self._program = root, tool("dbt", *DBT) / "dbt"
        dbt = {
            "name": "dbt",
            "namespace": "dbt",
            "executable": str(self._program),
            "commands": {"build": "build"},
        }
        self._utilities = [dbt, lineage_utility()]
        self.meltano = MeltanoProject.create(root)
        self.use_superset(**server)
        output = vars(database) | {"type": "postgres", "schema": "marts"}
        self.write({"profiles.yml": json.dumps({"shop": {"outputs": {"default": output}}})} | files)

    def use_superset(self, username=ADMIN, **server):
        config = {"superset": {"username": username, **server}, "superset_password": PASSWORD}
        self._utilities[1]["config"] = config
        self.meltano.write(self.meltano.read() | {"plugins": {"utilities": self._utilities}})

    def write(self, files):
        write(self.root, files)

    def build(self):
        self.meltano.meltano("run", "dbt:build")

    def parse(self):
        """The manifest, from a parse in which every warning is an error."""
        self.meltano.run(self._program, "--warn-error", "parse")
        return json.loads((self.root / "target" / "manifest.json").read_bytes())

    def superset(self, *arguments, status=0):
        arguments = [*map(str, arguments), "--project-dir", str(self.root)]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result
