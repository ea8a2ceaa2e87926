"""Which database a dbt project writes to, named as openlineage-dbt and the loaders name it.

Only the profile's keys that are named here are ever rendered. A new adapter is one row.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.sources.dbt.projects import DbtProject


class Location(Struct, frozen=True):
    namespace: str
    dialect: str
    ignores_case: bool
    """In the names of tables, as dbt writes them."""
    file: Path | None = None
    gap: Gap | None = None

    @property
    def folds_up(self) -> bool:
        """Whether the database stores in upper case the names that dbt leaves unquoted."""
        return self.dialect == "snowflake"


class _Output:
    """One output of a profile."""

    def __init__(self, project: DbtProject, target: str | None) -> None:
        self._project, self._target = project, target

    def __call__(self, *keys: str, default: str | None = None) -> str:
        """The value of the first of `keys` that the output has."""
        project = self._project
        target = self._target or project.variables.get("DBT_TARGET")
        target = target or project.rendered(project.profile.get("target", "default"))
        outputs = project.profile.get("outputs")
        output = outputs.get(target) if isinstance(outputs, dict) else None
        if not isinstance(output, dict):
            raise SetupError(
                f"The profile that {project.plugin} uses was not found.",
                "Set the plugin's `profiles_dir` to the folder of its profiles.yml.",
            )
        key = next((key for key in keys if key in output), None)
        value = project.rendered(output[key]) if key else default
        if value is None or (key != "path" and "@" in value):
            raise SetupError(
                f"The `{keys[0]}` in the profile of {project.plugin} is unset or secret.",
                "Set the variable that it names in the plugin's config or in .env.",
            )
        return value


class _Adapter(NamedTuple):
    dialect: str
    namespace: Callable[[_Output], str]
    ignores_case: bool = True


def _server(scheme: str, *host: str) -> Callable[[_Output], str]:
    return lambda output: namespaces.server(
        scheme, output(*host or ("host",)), output("port", default="")
    )


def _spark(output: _Output) -> str:
    usual = {"http": "443", "odbc": "443", "thrift": "10001"}.get(output("method"), "")
    return namespaces.server("spark", output("host"), output("port", default=usual))


def _duckdb_path(output: _Output) -> str:
    return output("path", default=":memory:")


def _fabric(output: _Output) -> str:
    host, *written = re.split("[,:]", output("server", "host").lower())
    host = re.sub(r"\.z\w\w(?=\.datawarehouse\.fabric\.microsoft\.com$)", "", host)
    port = output("port", default="".join(written).strip())
    return namespaces.server("fabric-warehouse", host, "" if port == "1433" else port)


def _glue(output: _Output) -> str:
    account = output("account_id", default="") or "".join(output("role_arn").split(":")[4:5])
    return f"arn:aws:glue:{output('region')}:{account}"


_ADAPTERS = {
    "postgres": _Adapter("postgres", _server("postgres"), ignores_case=False),
    "redshift": _Adapter("redshift", _server("redshift")),
    "duckdb": _Adapter("duckdb", lambda output: namespaces.duckdb(_duckdb_path(output))),
    "snowflake": _Adapter("snowflake", lambda output: namespaces.snowflake(output("account"))),
    "bigquery": _Adapter("bigquery", lambda _: namespaces.BIGQUERY, ignores_case=False),
    "clickhouse": _Adapter("clickhouse", _server("clickhouse"), ignores_case=False),
    "trino": _Adapter("trino", _server("trino")),
    "presto": _Adapter("presto", _server("presto")),
    "watsonx_presto": _Adapter("presto", _server("presto")),
    "sqlserver": _Adapter("tsql", _server("mssql", "server", "host")),
    "fabric": _Adapter("tsql", _fabric, ignores_case=False),
    "dremio": _Adapter("dremio", _server("dremio", "software_host")),
    "databricks": _Adapter("databricks", lambda output: f"databricks://{output('host')}"),
    "athena": _Adapter(
        "athena", lambda output: f"awsathena://athena.{output('region_name')}.amazonaws.com"
    ),
    "spark": _Adapter("spark", _spark),
    "glue": _Adapter("spark", _glue),
    "mysql": _Adapter("mysql", _server("mysql", "server", "host"), ignores_case=False),
}
_DIALECTS = {"synapse": "tsql", "greenplum": "postgres", "mariadb": "mysql"}


def locate(project: DbtProject, adapter_type: str | None, target: str | None = None) -> Location:
    """`adapter_type` is the manifest's. Without `target`, the profile's default is meant."""
    fallback, output = namespaces.safe(project.plugin), _Output(project, target)
    adapter_type = adapter_type or "unknown"
    adapter = _ADAPTERS.get(adapter_type)
    if adapter is None:
        gap = Gap(
            f"No rule names the database of dbt's {adapter_type} adapter, so the datasets of "
            f"{project.plugin} have fallback names.",
            f"Set `datasets: [{{match: '{fallback}/*', namespace: <namespace>}}]`.",
        )
        return Location(fallback, _DIALECTS.get(adapter_type, adapter_type), False, gap=gap)
    try:
        namespace = namespaces.safe(adapter.namespace(output))
    except SetupError as error:
        gap = Gap(f"{error.reason} Its datasets have fallback names.", error.fix)
        return Location(fallback, adapter.dialect, adapter.ignores_case, gap=gap)
    file = project.working_directory / _duckdb_path(output) if adapter_type == "duckdb" else None
    return Location(namespace, adapter.dialect, adapter.ignores_case, file and file.resolve())
