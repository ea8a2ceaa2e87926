"""Where events go, and which key goes with them."""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from openlineage.client import OpenLineageClient
from openlineage.client.client import OpenLineageConfig
from openlineage.client.filter import create_filter
from openlineage.client.transport import get_default_factory
from openlineage.client.transport.http import HttpConfig
from openlineage.client.transport.kafka import KafkaTransport
from openlineage.client.transport.msk_iam import MSKIAMTransport
from openlineage.client.transport.noop import NoopConfig, NoopTransport
from openlineage.client.utils import import_from_string

from meltano_lineage.core.debug import debug
from meltano_lineage.core.urls import parse_url, without_tokens
from meltano_lineage.errors import LineageError, SetupError, UsageError
from meltano_lineage.project.documents import read_yaml
from meltano_lineage.publish import transports
from meltano_lineage.publish.destination import Destination
from meltano_lineage.publish.http import HttpDestination
from meltano_lineage.settings import Settings

DEFAULT_URL = "http://localhost:5000/api/v1/lineage"
_ENDPOINT = "/api/v1/lineage"
_HTTP_TYPES = ("http", "async_http")  # The asynchronous one keeps no order and hides failures.
_KAFKA_TYPES = {"kafka": KafkaTransport, "msk-iam": MSKIAMTransport}

TransportConfig = dict[str, Any]

# The client logs config files and URLs whole, credentials included.
logging.getLogger("openlineage").addHandler(logging.NullHandler())


@contextmanager
def open_destinations(
    settings: Settings, variables: Mapping[str, str], root: Path, url: str | None = None
) -> Iterator[list[Destination]]:
    """`url`, else the `url` setting, else the OpenLineage client's config, else the default.

    There are none where that config switches OpenLineage off.
    """
    with ExitStack() as opened:
        destinations = []
        if variables.get("OPENLINEAGE_DISABLED", "").strip().lower() != "true":
            with _explained():
                client = _client_config(variables, root)
                filters = list(filter(None, map(create_filter, client.filters)))
                for config in _members(_choose(settings, variables, client, url)):
                    destination = _open(config, settings.timeout)
                    debug("destination opened", destination=destination.name)
                    opened.callback(destination.close)
                    destinations.append(transports.filtered(destination, filters))
        yield destinations


def _choose(
    settings: Settings, variables: Mapping[str, str], client: OpenLineageConfig, url: str | None
) -> TransportConfig:
    configured, source = dict(client.transport or {}), "the OpenLineage config"
    if not configured.get("type"):
        configured, source = {}, "the default"
        if shared_url := variables.get("OPENLINEAGE_URL"):
            configured = _http(shared_url, variables.get("OPENLINEAGE_ENDPOINT"), is_base=True)
            configured |= _bearer(variables.get("OPENLINEAGE_API_KEY"))
            source = "OPENLINEAGE_URL"
    if named := url or settings.url:
        chosen, source = _http(named), "--url" if url else "the url setting"
        if configured.get("type") in _HTTP_TYPES and _same_server(configured.get("url"), named):
            chosen = configured | chosen
    else:
        chosen = configured or _http(DEFAULT_URL)
    debug("destination chosen", source=source)
    if chosen["type"] not in _HTTP_TYPES or chosen.get("auth"):
        return chosen

    # A key is for the URL that is set beside it, else for the server in use without `--url`.
    usual = settings.url or (None if configured.get("auth") else configured.get("url"))
    for key, server in (
        (settings.api_key, usual),
        (variables.get("MARQUEZ_API_KEY"), variables.get("MARQUEZ_URL") or usual),
        (variables.get("OPENLINEAGE_API_KEY"), variables.get("OPENLINEAGE_URL") or usual),
    ):
        if key and (not server or _same_server(server, chosen.get("url"))):
            return chosen | _bearer(key)
    return chosen


def _bearer(key: str | None) -> TransportConfig:
    return {"auth": {"type": "api_key", "apiKey": key.strip()}} if key else {}


def _http(url: str, endpoint: str | None = None, *, is_base: bool = False) -> TransportConfig:
    """The client takes a URL for a base, and resolves its endpoint against it as a link."""
    url = _with_scheme(url)
    parts = parse_url(url)
    if not parts or parts.scheme not in ("http", "https") or not parts.host:
        raise UsageError(
            "The URL to publish to is not an HTTP address.",
            f"Write it like {DEFAULT_URL}, with any password percent-encoded.",
        )
    if endpoint is None and parts.path in ("", "/"):
        address, mark, query = url.partition("?")
        url = f"{address.rstrip('/')}{_ENDPOINT}{mark}{query}"
    elif endpoint is None and is_base and not parts.path.rstrip("/").endswith(_ENDPOINT):
        endpoint = _ENDPOINT.lstrip("/")
    return {"type": "http", "url": url, "endpoint": endpoint or ""}


def _with_scheme(url: str) -> str:
    return url.strip() if "://" in url else f"http://{url.strip()}"


def _same_server(*urls: str | None) -> bool:
    servers = set()
    for url in urls:
        if not (parts := parse_url(_with_scheme(url or ""))):
            return False
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
        servers.add((parts.scheme, parts.host.lower(), port))
    return len(servers) == 1


def _members(config: TransportConfig) -> Iterator[TransportConfig]:
    """A composite's members are separate destinations, unless each is a fallback for the last."""
    if config["type"] == "composite" and config.get("continue_on_success", True):
        members = config["transports"]
        for member in members.values() if isinstance(members, dict) else members:
            yield from _members(member) if member else ()
    elif config["type"] != "noop":
        yield config


def _open(config: TransportConfig, timeout: float) -> Destination:
    kind = config["type"]
    if kind in _HTTP_TYPES:
        if "endpoint" not in config and config["url"].rstrip("/").endswith(_ENDPOINT):
            config = config | {"endpoint": ""}  # The client would add the path a second time.
        return HttpDestination(HttpConfig.from_dict({"timeout": timeout} | config))
    if kind in _KAFKA_TYPES:
        from meltano_lineage.publish.kafka import KafkaDestination

        return KafkaDestination(_KAFKA_TYPES[kind], dict(config), timeout)
    if kind == "transform":
        transformer = import_from_string(config["transformer_class"])
        transform = transformer(properties=config.get("transformer_properties") or {}).transform
        return transports.transformed(_open(config["transport"], timeout), transform)
    if kind == "console":
        return transports.ConsoleDestination()
    return transports.TransportDestination(
        _name(config), get_default_factory().create(dict(config)), timeout
    )


def _name(config: TransportConfig) -> str:
    if path := config.get("log_file_path"):
        return without_tokens(f"file {parse_url(path) or '(URL)' if '://' in path else path}")
    if name := config.get("name"):
        return f"the {config['type']} transport {name}"
    digest = hashlib.sha256(msgspec.json.encode(config, order="sorted", enc_hook=str)).hexdigest()
    return f"the {config['type']} transport {digest[:8]}"


def destination_config(variables: Mapping[str, str], root: Path) -> object:
    """What `open_destinations` reads besides the settings, to tell whether it has changed."""
    path = _config_file(variables, root)
    own = {n: v for n, v in variables.items() if n.startswith(("OPENLINEAGE", "MARQUEZ_"))}
    return own, path and read_yaml(path)


def _config_file(variables: Mapping[str, str], root: Path) -> Path | None:
    if named := variables.get("OPENLINEAGE_CONFIG"):
        return root / named
    folders = (Path.cwd(), root, Path.home() / ".openlineage")
    return next(filter(Path.is_file, (folder / "openlineage.yml" for folder in folders)), None)


def _client_config(variables: Mapping[str, str], root: Path) -> OpenLineageConfig:
    """The client uses `os.environ`, so the project's variables are put there for the call."""
    own = {name: value for name, value in variables.items() if name.startswith("OPENLINEAGE")}
    if path := _config_file(variables, root):
        debug("OpenLineage config found", file=str(path))
        read_yaml(path)  # The client silently ignores a missing or damaged file.
        own["OPENLINEAGE_CONFIG"] = str(path)
    before = dict(os.environ)
    try:
        for name in [name for name in before if name.startswith("OPENLINEAGE")]:
            del os.environ[name]
        os.environ.update(own)
        return OpenLineageClient(transport=NoopTransport(NoopConfig())).config
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except LineageError:
        raise
    except ImportError as error:
        package = (error.name or "a module").replace("_", "-")
        raise SetupError(
            f"The OpenLineage transport needs {package}, which is not installed.",
            "Check `type` in openlineage.yml, and add the package to the utility's pip_url.",
        ) from None
    except Exception as error:  # Its text can quote the config.
        raise SetupError(
            f"The OpenLineage transport's config is not valid ({type(error).__name__}).",
            "Check `transport` in openlineage.yml, and the OPENLINEAGE__ variables.",
        ) from None
