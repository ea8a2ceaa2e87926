"""Extractors that read files. A stream that searches a folder is `<folder>/<stream>`."""

from __future__ import annotations

import posixpath

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.file_names import at_endpoint, url_dataset
from meltano_lineage.core.urls import parse_url, without_tokens
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.rules import Entry, Extractor

_SDC_SOURCE = ("_sdc_source_", "_sdc_extra")


def _files(config: Config, path: str | None, prefix: str | None = "") -> DatasetName:
    """A local path or a URL. None is a value that could not be kept."""
    if not path or prefix is None:
        raise config.lacks("path, free of credentials, for each stream")
    url = parse_url(without_tokens(path))  # An earlier release kept them.
    if url is None or url.scheme == "file":
        local = url.host + url.path if url else path
        return DatasetName(namespaces.FILE, config.absolute(posixpath.join(local, prefix)))
    return url_dataset(url, prefix)


def _searched(config: Config, root: str | None, table: dict[str, str], stream: str) -> DatasetName:
    folder = _files(config, root, table.get("search_prefix", ""))
    return DatasetName(folder.namespace, posixpath.join(folder.name, stream))


def _csv(config: Config, stream: str, _entry: Entry) -> DatasetName:
    config.refuse("csv_files_definition", instead="files")
    return _files(config, config.item("files", "entity", stream).get("path"))


def _spreadsheet(config: Config, stream: str, _entry: Entry) -> DatasetName:
    table = config.item("tables", "name", stream)
    dataset = _searched(config, table.get("path"), table, stream)
    return at_endpoint(dataset, config.text("AWS_ENDPOINT_URL"))


def _sftp(config: Config, stream: str, _entry: Entry) -> DatasetName:
    table = config.item("tables", "table_name", stream)
    return _searched(config, f"sftp://{config.required('host')}", table, stream)


def _sftp_is_relative(config: Config, stream: str) -> bool:
    prefix = config.item("tables", "table_name", stream).get("search_prefix", "")
    return not prefix.startswith("/")


def _s3_csv(config: Config, stream: str, _entry: Entry) -> DatasetName:
    bucket, table = config.required("bucket"), config.item("tables", "table_name", stream)
    key = _searched(config, f"s3://{bucket}", table, stream).name
    return DatasetName(namespaces.s3(bucket, config.text("aws_endpoint_url")), key)


def _singer_files(config: Config, stream: str, _entry: Entry) -> DatasetName:
    """A stream may be in any of the files, so there has to be just one place."""
    if config.text("source") == "s3":
        folder = _files(config, f"s3://{config.required('s3.bucket')}", config.text("s3.prefix"))
    else:
        folders, paths = config.get("local.folders", []), config.get("local.paths", [])
        if len(folders) + len(paths) != 1:
            raise config.lacks("single entry in `local.folders` and `local.paths` together")
        folder = _files(config, [*folders, *paths][0])
    if posixpath.basename(folder.name) == stream:  # As target-singer-jsonl lays them out.
        return folder
    return DatasetName(folder.namespace, posixpath.join(folder.name, stream))


FILE_EXTRACTORS = (
    Extractor(
        name="tap-csv--meltanolabs",
        sdk=True,
        version="1.2.0",
        observed=True,
        settings="files csv_files_definition",
        dataset=_csv,
        adds=_SDC_SOURCE,
    ),
    Extractor(
        name="tap-jsonl--pypi",
        is_sparse=True,
        sdk=True,
        version="0.3.1",
        installs=("tap-jsonl",),
        settings="path",
        dataset=lambda config, _stream, _entry: _files(config, config.required("path")),
        adds=("_sdc_last_modified", "_sdc_filename", "_sdc_stream"),
    ),
    Extractor(
        name="tap-parquet--ae-nv",
        sdk=True,
        version="0.1.0",
        observed=True,
        settings="filepath",
        dataset=lambda config, _stream, _entry: _files(config, config.required("filepath")),
    ),
    Extractor(
        name="tap-singer-jsonl--kgpayne",
        is_sparse=True,
        version="0.1.0",
        observed=True,
        installs=("tap-singer-jsonl",),
        settings="source local.folders local.paths s3.bucket s3.prefix",
        dataset=_singer_files,
        adds=_SDC_SOURCE,
    ),
    Extractor(
        name="tap-spreadsheets-anywhere--ets",
        version="0.2.0",
        observed=True,
        installs=("tap-spreadsheets-anywhere",),
        settings="tables AWS_ENDPOINT_URL",
        dataset=_spreadsheet,
        adds=("_smart_source_",),
    ),
    Extractor(
        name="tap-s3-csv--transferwise",
        version="3.0.1",
        observed=True,
        settings="bucket tables aws_endpoint_url",
        dataset=_s3_csv,
        adds=_SDC_SOURCE,
    ),
    Extractor(
        name="tap-s3-csv--s7clarke10",
        version="3.0.0",
        observed=True,
        installs=("s7clarke10/pipelinewise-tap-s3-csv",),
        settings="bucket tables aws_endpoint_url table_suffix",
        dataset=lambda config, stream, entry: _s3_csv(
            config, stream.removesuffix(config.text("table_suffix")), entry
        ),
        adds=_SDC_SOURCE,
    ),
    Extractor(
        name="tap-sftp--meltanolabs",
        version="2.2.0",
        settings="host port tables",
        dataset=_sftp,
        is_in_home=_sftp_is_relative,
        adds=_SDC_SOURCE,
    ),
)
