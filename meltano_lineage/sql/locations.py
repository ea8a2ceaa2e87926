"""The dataset of a file, a folder or a stage that a statement names."""

from __future__ import annotations

import posixpath
import re

from sqlglot import exp
from sqlglot.errors import SqlglotError

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.file_names import url_dataset, without_stamps
from meltano_lineage.core.urls import Url, parse_url, without_tokens
from meltano_lineage.sql.context import Context

_STAGE = re.compile(r'@(?P<name>(?:[\w$%.]|"[^"]+")+)(?P<path>/[^?#;]*)?')
_UNSURE = re.compile(r"[$&{}<>\\\n]|(token|key|secret|password|pwd|sig\w*)=", re.IGNORECASE)
"""A client's variable, or a credential."""
_S3_HOST = re.compile(r"((?P<bucket>.+)\.)?s3([.-][\w.-]+)?\.amazonaws\.com")
_AZURE_HOST = re.compile(r"\w+\.(?P<service>blob|dfs)\.(core\.windows\.net|fabric\.microsoft\.com)")
_CONTAINER = re.compile(r"(?:abfs|wasb)s?://([a-z0-9-]{3,63})@", re.IGNORECASE)
_STORES = {"s3", "s3a", "s3n", "gs", "gcs", "azure", "hdfs", "dbfs", "oss", "r2"}
_SERVERS = {"http", "https", "sftp", "ftp"}
_THIS_MACHINE = {"localhost", "127.0.0.1", "[::1]"}


def locate(written: str, is_local: bool, context: Context) -> DatasetName | None:
    """None where it is not known where that is, or it cannot be told from a secret.

    A bare path `is_local` if the client opens it, and not the database's server.
    """
    if stage := _STAGE.fullmatch(written):
        found = _stage(stage["name"], stage["path"] or "", context)
    elif written.startswith("/"):
        found = _path(written, is_local, context)
    else:
        found = _url(re.sub("^(dbfs|file):/(?!/)", r"\1:///", written), is_local, context)
    return None if not found or _UNSURE.search(found.name.replace("$", "", bool(stage))) else found


def _stage(name: str, path: str, context: Context) -> DatasetName | None:
    try:
        table = exp.to_table(name.replace("%", ""), dialect=context.rules.dialect)
    except SqlglotError:
        return None
    *schema, last = context.full_name(table).split(".")
    stage = ".".join([*schema, f"%{last}" if "%" in name else last])
    return DatasetName(context.namespace, f"@{stage}{without_stamps(path)}".rstrip("/"))


def _path(path: str, is_local: bool, context: Context) -> DatasetName | None:
    rules, name = context.rules, posixpath.normpath(without_stamps(path))
    if name.startswith(("/dev/", "//")):
        return None
    if is_local or rules.name in {"duckdb", "clickhouse"}:
        return DatasetName(namespaces.FILE, name)
    if not (rules.name == "postgres" or rules.is_mysql or rules.is_tsql):
        return None  # The cluster's settings say which file system that is.
    server = parse_url(context.namespace)
    if not server or server.host in _THIS_MACHINE:
        return DatasetName(namespaces.FILE, name)
    return DatasetName(namespaces.safe(f"{namespaces.FILE}://{server.host}"), name)


def _url(written: str, is_local: bool, context: Context) -> DatasetName | None:
    if not (url := parse_url(written)):
        return None
    url = url._replace(path=without_stamps(url.path))
    first, _, rest = url.path.lstrip("/").partition("/")
    if url.scheme == "file":
        return None if url.host else _path(url.path, is_local, context)
    if azure := _AZURE_HOST.fullmatch(url.host):
        named = _CONTAINER.match(written)
        container, key = (named[1], url.path) if named else (first, rest)
        scheme = "wasbs" if azure["service"] == "blob" else "abfss"
        namespace = namespaces.safe(f"{scheme}://{container}@{url.host}")
        return DatasetName(namespace, key.strip("/") or "/") if container else None
    if amazon := _S3_HOST.fullmatch(url.host):
        url = Url("s3", amazon["bucket"] or first, None, url.path if amazon["bucket"] else rest)
    elif url.host == "storage.googleapis.com":
        url = Url("gs", first, None, rest)
    elif url.scheme in _SERVERS:
        url = parse_url(without_tokens(str(url))) or url._replace(host="")
    if url.scheme == "dbfs":
        return DatasetName("dbfs", url.path.rstrip("/") or "/")
    if not url.host or url.scheme not in _STORES | _SERVERS:
        return None
    found = url_dataset(url)
    return DatasetName(found.namespace, found.name or "/")
