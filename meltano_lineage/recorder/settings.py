"""The allow-list: which settings of a connector may be kept, and which part of each."""

from __future__ import annotations

import os.path
import re
from collections.abc import Callable, Mapping
from typing import Any

from meltano_lineage.core.urls import parse_url, without_tokens
from meltano_lineage.recorder.apis import HOST_SETTINGS, api_of

Sanitiser = Callable[[Any], Any]

_CONNECTION_STRING = re.compile(r"[@;=?\x00-\x1f]|://")
_NOT_A_PATH = re.compile(r"[;\x00-\x1f]|:.*@|(password|pwd|token|secret|key)\s*=", re.IGNORECASE)
_ID = re.compile(r"[\w.-]{1,100}")
# A host name or IPv6 address with an optional port, or the folder of a Unix socket.
_SERVER = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.\\-]+)(:[0-9]{1,5})?|/[\w./:-]+")

# A URL is marked for its password, which is removed. target-s3 logs the others with every batch.
_KEPT_THOUGH_SENSITIVE = (
    "sqlalchemy_url",
    "aws_endpoint_url",
    "cloud_provider.aws.aws_endpoint_override",
    "cloud_provider.aws.aws_bucket",
    "stream_name_path_override",
)


ENDPOINT_VARIABLE = "AWS_ENDPOINT_URL"
"""Kept as if it were a setting."""


def s3_endpoint(variables: Mapping[str, str]) -> str | None:
    """Where boto3, from 1.28 on, looks for buckets unless it is told."""
    if variables.get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "").lower() == "true":
        return None
    return variables.get(f"{ENDPOINT_VARIABLE}_S3") or variables.get(ENDPOINT_VARIABLE) or None


def allowed_for(role: str, package: str) -> list[str]:
    """The allow-list of the role, and the settings that name the account of this one tap."""
    own = api_of(package).settings if role == "extractor" else ()
    return sorted({*ALLOWED[role], *own})


def sanitise(setting: str, value: Any, *, sensitive: bool = False, package: str = "") -> Any:
    """The part of an allowed setting that names a place. None means that nothing may be kept."""
    if sensitive and setting not in _KEPT_THOUGH_SENSITIVE:
        return None
    api = api_of(package)
    if api.is_generic and setting in api.settings:
        return _base_url(value)
    if setting in api.settings and setting not in _SANITISERS:
        return _OF_ACCOUNTS.get(setting.rpartition(".")[2], _ids)(value)
    return _SANITISERS.get(setting, _name)(value)


def _name(value: Any) -> str | int | None:
    if isinstance(value, str):
        return None if _CONNECTION_STRING.search(value) else str(value)
    return value if isinstance(value, int) else None


def _character(value: Any) -> str | None:
    return value if isinstance(value, str) and len(value) == 1 else None


def _url(value: Any) -> str | None:
    url = parse_url(value) if isinstance(value, str) else None
    return without_tokens(str(url)) if url else None


def _hosts(value: Any) -> str | None:
    """A host, a comma-separated list of them, or the address in a URL."""
    if not isinstance(value, str):
        return None
    hosts = [host.strip() for host in value.split(",")]
    if all(map(_SERVER.fullmatch, hosts)):
        return ",".join(hosts)
    url = parse_url(value if "://" in value else f"https://{value}")
    return url.address if url and ";" not in value else None


def _lowercase_host(value: Any) -> str | None:
    return host.lower() if (host := _hosts(value)) else host


def _base_url(value: Any) -> str | None:
    """Without a path that may hold a token, for which not even a digest stands in."""
    if not (url := parse_url(value) if isinstance(value, str) else None):
        return _hosts(value)
    return str(url if without_tokens(str(url)) == str(url) else url._replace(path=""))


def _ids(value: Any) -> str | None:
    """One or more, as a list or as text. They are kept sorted, with commas between."""
    ids = _listed(value)
    return ",".join(sorted(set(ids))) if all(map(_ID.fullmatch, ids)) else None


def _owners(value: Any) -> str | None:
    """Of repositories, each written as `owner/name`."""
    paths = _listed(value)
    if not all(_ID.fullmatch(part) or part == "*" for path in paths for part in path.split("/")):
        return None
    return _ids([path.partition("/")[0].lower() for path in paths])


def _listed(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return " ".join(map(str, items)).replace(",", " ").split()


def _path(value: Any) -> str | None:
    if not isinstance(value, str):
        return None
    if "://" in value:
        return _url(value)
    # A query follows a MotherDuck path; elsewhere `?` is a wildcard, and what precedes it counts.
    path, wildcard, _ = value.partition("?")
    if path.startswith(("md:", "motherduck:")):
        return None if _CONNECTION_STRING.search(path) else path
    if _NOT_A_PATH.search(value):
        return None
    return os.path.expanduser(path) + wildcard  # noqa: PTH111 (Path would drop a final slash)


def _each(sanitiser: Sanitiser) -> Sanitiser:
    """For a list, which is kept only if all its items may be."""

    def keep(value: Any) -> list[Any] | None:
        kept = [sanitiser(item) for item in value] if isinstance(value, list) else [None]
        return None if None in kept else kept

    return keep


def _records(**keys: Sanitiser) -> Sanitiser:
    """For a list of objects, of which only these keys are kept."""

    def keep(value: Any) -> list[dict[str, Any]] | None:
        if not isinstance(value, list):
            return None
        records = (item for item in value if isinstance(item, dict) and keys.keys() & item)
        return [{key: keys[key](item[key]) for key in keys if key in item} for item in records]

    return keep


def _schema_mapping(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, dict):
        return None
    targets = {
        str(schema): target.get("target_schema") if isinstance(target, dict) else target
        for schema, target in value.items()
    }
    return {schema: _name(target) for schema, target in targets.items() if target}


def _headers(value: Any) -> dict[str, Any] | None:
    """Lists of columns by stream, which are kept only if all may be."""
    if not isinstance(value, dict):
        return None
    kept = {str(stream): _each(_column)(names) for stream, names in value.items()}
    return None if None in kept.values() else kept


def _column(value: Any) -> str | None:
    return value if isinstance(value, str) and _name(value) else None


_OF_ACCOUNTS: dict[str, Sanitiser] = {
    **dict.fromkeys((*HOST_SETTINGS, "api_url_base"), _hosts),
    **dict.fromkeys(("shop", "store", "admin_url", "site", "domain_name"), _lowercase_host),
    **dict.fromkeys(("repositories", "repository", "organizations", "groups", "projects"), _owners),
}
_SANITISERS: dict[str, Sanitiser] = {
    **dict.fromkeys(
        (*HOST_SETTINGS, "postgres_host", "bootstrap_servers", "mongo.host", "aws_endpoint_url"),
        _hosts,
    ),
    **dict.fromkeys(
        (
            *("path", "filepath", "destination_path", "output_path", "output_path_prefix"),
            *("file_naming_scheme", "naming_convention", "s3_key_prefix", "prefix"),
            *("key_naming_convention", "key_prefix", "local.folder", "s3.prefix", "s3_path"),
        ),
        _path,
    ),
    **dict.fromkeys(
        (
            "hostname",
            ENDPOINT_VARIABLE,
            "cloud_provider.aws.aws_endpoint_override",
            "airbyte_config.host",
            "airbyte_config.endpoint",
            "airbyte_config.provider.endpoint",
        ),
        _hosts,
    ),
    **dict.fromkeys(
        (
            "csv_files_definition",
            "mongo_file_location",
            "s3.prefix",
            "airbyte_config.provider.path_prefix",
        ),
        _path,
    ),
    **dict.fromkeys(("local.folders", "local.paths"), _each(_path)),
    "airbyte_config.schemas": _each(_name),
    "sqlalchemy_url": _url,
    "schema_mapping": _schema_mapping,
    "fixed_headers": _headers,
    **dict.fromkeys(("delimiter", "quotechar"), _character),
    "files": _records(entity=_name, path=_path),
    "streams": _records(name=_name, table=_name),
    "tables": _records(name=_name, table_name=_name, path=_path, search_prefix=_path),
}

_LOCATION = "account database dbname host path port sqlalchemy_url"
_NAMES = {
    "extractor": """
        bootstrap_servers bucket files include_schemas_in_destination_stream_name mongo.host
        mongo.port sid srv streams tables
        account_id aws_endpoint_url aws_region csv_files_definition filepath hostname local.folders
        local.paths region_name s3.bucket s3.prefix service_name source table_suffix
        mongo_file_location use_local_dynamo
        airbyte_spec.image airbyte_config.bucket airbyte_config.connection_data.service_name
        airbyte_config.connection_data.sid airbyte_config.database
        airbyte_config.db airbyte_config.endpoint airbyte_config.host airbyte_config.port
        airbyte_config.provider.bucket airbyte_config.provider.endpoint
        airbyte_config.provider.path_prefix airbyte_config.schema airbyte_config.schemas
    """,
    "loader": """
        add_metadata_columns add_record_metadata cloud_provider.aws.aws_bucket
        column_name_transforms.add_underscore_when_invalid column_name_transforms.lower
        column_name_transforms.replace_period_with_underscore column_name_transforms.snake_case
        custom_name data_flattening_max_level dataset dataset_id default_target_schema denormalized
        destination_path do_timestamp_file file_naming_scheme filepath flattening_enabled
        flattening_max_depth flattening_max_key_length flattening_separator hard_delete
        max_flatten_level naming_convention normalise_casing output_path output_path_prefix
        postgres_database postgres_host postgres_port postgres_schema prefix project project_id
        quoted_identifiers_ignore_case s3_bucket s3_key_prefix schema schema_mapping
        stream_name_path_override streams_in_separate_folder table_name table_prefix table_suffix
        timestamp_column use_raw_stream_names load_method overwrite upsert
        athena_database bucket_name compression destination format.format_type generate_view
        include_process_date key_naming_convention key_prefix local.folder s3.bucket s3.prefix
        aws_endpoint_url cloud_provider.aws.aws_endpoint_override
        delimiter fixed_headers quotechar s3_path stringify_schema use_raw_stream_name
    """,
}
ALLOWED = {
    role: sorted({*names.split(), *_LOCATION.split(), *HOST_SETTINGS, ENDPOINT_VARIABLE})
    for role, names in _NAMES.items()
}
"""All that any rule reads is kept of every connector, so that `like` can apply a rule later."""
