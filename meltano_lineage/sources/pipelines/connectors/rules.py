"""The shapes of a rule. The modules that `registry` imports have the entries."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import methodcaller
from typing import NamedTuple

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.core.urls import Url, parse_url
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.identifiers import pipelinewise_split
from meltano_lineage.sources.pipelines.connectors.layouts import Layout
from meltano_lineage.sources.pipelines.connectors.versions import Versions

LOAD_SCHEMA = "$MELTANO_EXTRACT__LOAD_SCHEMA"
PIPELINEWISE_SCHEMA = "default_target_schema|schema schema_mapping"
Entry = CatalogStream | None
Locate = Callable[[Config, str, Entry], DatasetName]

_USUAL_INSTALLS = {
    "meltanolabs": "meltanolabs-{0}",
    "transferwise": "pipelinewise-{0} transferwise/pipelinewise-{0}",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rule:
    name: str
    """`<package>--<variant>`, as in a lock file's name."""
    version: str
    observed: bool = False
    """Whether that version was run. Otherwise the rule was read from its source."""
    sdk: bool = False
    """Whether it is built on the Singer SDK, and so acts on `stream_maps` in its config."""
    installs: tuple[str, ...] = ()
    """Its distribution's name and its repository, where `installed_as` does not derive them."""
    settings: str
    """The allow-list, separated by spaces. Aliases follow a name after `|`."""
    hub_defaults: Mapping[str, str | bool] = field(default_factory=dict)
    """Defaults that the Hub's definition adds, for projects without lock files."""
    holds: tuple[Versions, ...] = ()
    """Where the connector's names have changed, the versions in which the rule's hold."""
    last_release: str | None = None
    """The newest version of its distribution, where the Hub installs a later one from Git."""

    @property
    def allowed(self) -> list[str]:
        return self.settings.split()

    @property
    def package(self) -> str:
        return self.name.partition("--")[0]

    @property
    def variant(self) -> str:
        return self.name.partition("--")[2]

    @property
    def installed_as(self) -> set[str]:
        """The distributions and `owner/repository` pairs that mean this connector in `pip_url`."""
        usual = _USUAL_INSTALLS.get(self.variant, "").format(self.package).split()
        return {f"{self.variant}/{self.package}", *usual, *self.installs}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Extractor(Rule):
    dataset: Locate
    message_stream: Callable[[Config, str, Entry], str] | None = None
    """The stream's name in Singer messages, where that is not its id."""
    is_in_home: Callable[[Config, str], bool] | None = None
    """Whether a stream's path starts from the home folder of its user on a file server."""
    adds: tuple[str, ...] = ()
    """The prefixes of the columns that it makes up, such as a row's file and line."""
    emits_unselected: bool = False
    is_sparse: bool = False
    """Whether its records are known to differ in their properties, as documents do."""
    rediscovers: bool = False
    """It reads the columns that a table has now, and does not say how its catalog differs."""
    counts_all: bool = True
    """Whether it logs a metric for every stream, also for one that it reads from a change log."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Loader(Rule):
    layout: Layout
    replaces: Callable[[Config], bool] | None = None
    """Whether each run makes its table or file anew, so that no old column stays."""
    heads_by_first_record: bool = False
    """Whether a file has only the columns of the stream's first record."""
    fixed_header: Callable[[Config, str], list[str] | None] | None = None
    """The columns that its settings give a stream's file, whatever the records hold."""
    garbles: Callable[[Config, JsonSchema], bool] | None = None
    """Whether it may leave empty the column of a property with this schema."""

    @property
    def allowed(self) -> list[str]:
        return super().allowed + self.layout.settings.split()


class Server(NamedTuple):
    """A database's namespace and name. Read apart, as the log can supply the name."""

    namespace: Callable[[Config], str]
    database: Callable[[Config], str | None]


class LoaderView(NamedTuple):
    """A view over a stream's table, which the loader makes anew in each run."""

    suffix: str
    is_made: Callable[[Config], bool]
    layout: Layout


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TableLoader(Loader):
    server: Server
    schema: Callable[[Config, str], str | None]
    table: Callable[[Config, str], str]
    fold: Callable[[str], str] = str
    """What the server does to the schema and table names that it is sent."""
    logged_prefix: str = ""
    """What precedes the table's name where the loader logs its rows."""
    view: LoaderView | None = None


STREAM = "{stream}"
TIME = "{time}"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FileLoader(Loader):
    directory: Callable[[Config], str] = methodcaller("text", "destination_path")
    template: Callable[[Config], str]
    """A file's name under the directory, with `STREAM` and `TIME` where those go."""
    bucket: Callable[[Config], str | None] = lambda _config: None
    """Its bucket's namespace, if it writes to one."""
    endpoint: str | None = None
    """The setting that points it at another store than Amazon's S3."""


def host_and_port(
    scheme: str, database: str | None, *, url: bool = False, prefix: str = ""
) -> Server:
    """A server set by host, port and the `database` setting, or by a `sqlalchemy_url` over them."""

    def from_url(config: Config) -> Url | None:
        return parse_url(config.text("sqlalchemy_url")) if url else None

    def namespace(config: Config) -> str:
        if address := from_url(config):
            if not address.host:
                raise config.lacks("host in its `sqlalchemy_url`")
            return namespaces.server(scheme, address.host, address.port)
        host = config.required(f"{prefix}host")
        return namespaces.server(scheme, host, config.text(f"{prefix}port"))

    def database_name(config: Config) -> str | None:
        if database is None:
            return None
        if address := from_url(config):
            if name := address.path.lstrip("/"):
                return name
            raise config.lacks("database in its `sqlalchemy_url`")
        return config.required(database)

    return Server(namespace, database_name)


def snowflake(database: str) -> Server:
    return Server(
        lambda config: namespaces.snowflake(config.required("account")),
        lambda config: config.required(database).upper(),
    )


def pipelinewise_schema(config: Config, stream: str) -> str:
    mapping, schema = config.get("schema_mapping", {}), pipelinewise_split(stream).schema
    if schema not in mapping:
        return config.required("default_target_schema")
    if not mapping[schema]:
        raise config.lacks("usable `target_schema` in `schema_mapping`")
    return str(mapping[schema])
