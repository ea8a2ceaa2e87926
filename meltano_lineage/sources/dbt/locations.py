"""Which database a dbt project writes to, named as openlineage-dbt and the loaders name it.

A new adapter is one row here, its database one row in `core/databases.py`, and any new key of its
profile one word in `recorder/dbt_projects.py`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec import Struct

from meltano_lineage.core import databases, namespaces
from meltano_lineage.core.databases import DatabaseKind
from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.errors import SetupError
from meltano_lineage.recorder.dbt_projects import DbtProject
from meltano_lineage.recorder.dbt_records import ProfileOutput


class Location(Struct, frozen=True):
    namespace: str
    kind: DatabaseKind
    file: Path | None = None
    gap: Gap | None = None

    @property
    def ignores_case(self) -> bool:
        return self.kind.case != "exact"


class _Output:
    """One output of a profile."""

    def __init__(self, plugin: str, read: Callable[[], ProfileOutput | None]) -> None:
        self._plugin, self._read = plugin, cache(read)

    def __call__(self, *keys: str, default: str | None = None) -> str:
        """The value of the first of `keys` that the output has."""
        if (output := self._read()) is None:
            raise SetupError(
                f"The profile that {self._plugin} uses was not found.",
                "Set the plugin's `profiles_dir` to the folder of its profiles.yml.",
            )
        value = next((output[key] for key in keys if key in output), default)
        if value is None:
            raise SetupError(
                f"The `{keys[0]}` in the profile of {self._plugin} is unset or secret.",
                "Set the variable that it names in the plugin's config or in .env.",
            )
        return value


def _server(scheme: str, *host: str) -> Callable[[_Output], str]:
    return lambda output: namespaces.server(scheme, output(*host), output("port", default=""))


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


_NAMESPACES: dict[str, Callable[[_Output], str]] = {
    **{name: _server(name, "host") for name in ("postgres", "redshift", "clickhouse", "trino")},
    **dict.fromkeys(("presto", "watsonx_presto"), _server("presto", "host")),
    "sqlserver": _server("mssql", "server", "host"),
    "mysql": _server("mysql", "server", "host"),
    "dremio": _server("dremio", "software_host"),
    "duckdb": lambda output: namespaces.duckdb(_duckdb_path(output)),
    "snowflake": lambda output: namespaces.snowflake(output("account")),
    "bigquery": lambda _: namespaces.BIGQUERY,
    "databricks": lambda output: f"databricks://{output('host')}",
    "athena": lambda output: f"awsathena://athena.{output('region_name')}.amazonaws.com",
    "fabric": _fabric,
    "spark": _spark,
    "glue": _glue,
}


def locate(
    project: DbtProject, adapter: str | None, read: Callable[[], ProfileOutput | None] | None = None
) -> Location:
    """`adapter` is the manifest's. Without `read`, the profile's default output is meant."""
    fallback, output = (
        namespaces.safe(project.plugin),
        _Output(project.plugin, read or project.output),
    )
    kind = databases.named(adapter := adapter or "unknown")
    debug("dbt adapter", plugin=project.plugin, adapter=adapter, database=kind.scheme)
    if adapter not in _NAMESPACES:
        gap = Gap(
            f"No rule names the database of dbt's {adapter} adapter, so the datasets of "
            f"{project.plugin} have fallback names.",
            f"Set `datasets: [{{match: '{fallback}/*', namespace: <namespace>}}]`.",
        )
        return Location(fallback, kind._replace(case="exact"), gap=gap)
    try:
        namespace = namespaces.safe(_NAMESPACES[adapter](output))
    except SetupError as error:
        gap = Gap(f"{error.reason} Its datasets have fallback names.", error.fix)
        return Location(fallback, kind, gap=gap)
    file = project.working_directory / _duckdb_path(output) if adapter == "duckdb" else None
    return Location(namespace, kind, file and file.resolve())
