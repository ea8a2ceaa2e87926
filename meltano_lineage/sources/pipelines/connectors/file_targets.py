"""The file or folder that a loader writes a stream to, from its log and its settings."""

from __future__ import annotations

import posixpath
import re

from msgspec import structs

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.file_names import LONE_TIME_STAMP, TIME_STAMP, at_endpoint, unstamped
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError
from meltano_lineage.sources.pipelines.connectors.loads import Loads
from meltano_lineage.sources.pipelines.connectors.rules import STREAM, TIME, FileLoader
from meltano_lineage.store.evidence.runs import LoggedLoad


def locate_file(
    rule: FileLoader, config: Config, stream: str, loads: Loads
) -> tuple[DatasetName, LoggedLoad | None]:
    dataset, load = _locate(rule, config, stream, loads)
    if rule.endpoint:  # The log names only the bucket.
        dataset = at_endpoint(dataset, config.text(rule.endpoint))
    return dataset, load


def _locate(
    rule: FileLoader, config: Config, stream: str, loads: Loads
) -> tuple[DatasetName, LoggedLoad | None]:
    """A logged file that fits the template, else one logged for the stream, else the settings."""
    try:
        template = rule.template(config)
    except UnresolvedError:
        if logged := _agreed(_by_stream(stream, loads), config):
            return logged
        raise
    if logged := _agreed(
        _by_template(template, stream, loads) or _by_stream(stream, loads), config
    ):
        return logged
    path = posixpath.join(rule.directory(config), _name(template, stream))
    if bucket := rule.bucket(config):
        return DatasetName(bucket, path.strip("/")), None
    return DatasetName(namespaces.FILE, config.absolute(path)), None


def _by_template(template: str, stream: str, loads: Loads) -> dict[LoggedLoad, str]:
    """The logged files that fit, each with its dataset's path."""
    segments = template.split("/")
    segment = next((part for part in segments if STREAM in part), segments[-1])
    name = TIME_STAMP.join(re.escape(part.replace(STREAM, stream)) for part in template.split(TIME))
    return {
        load: (match[1] or "") + _name(template, stream)
        for load in loads.files(segment.replace(TIME, "").replace(STREAM, stream))
        if (match := re.fullmatch(f"(.*/)?{name}", load.path or ""))
        and (load.stream in (None, stream) or STREAM not in template)
    }


def _by_stream(stream: str, loads: Loads) -> dict[LoggedLoad, str]:
    def dataset_path(path: str) -> str:
        bucket, key = _split_bucket(path)
        # A date in the stream's own name is no time stamp.
        template = LONE_TIME_STAMP.sub(
            TIME, key.replace(stream, STREAM) if LONE_TIME_STAMP.search(stream) else key
        )
        return f"{bucket}/{_name(template, stream)}" if bucket else _name(template, stream)

    return {load: dataset_path(load.path or "") for load in loads.files_of(stream)}


def _agreed(paths: dict[LoggedLoad, str], config: Config) -> tuple[DatasetName, LoggedLoad] | None:
    """The dataset of these files, if they are all of one, and the last of them."""
    if len({*paths.values()}) != 1:
        return None
    *_, load = paths
    counts = [each.rows for each in paths if each.rows is not None]
    bucket, path = _split_bucket(paths[load])
    if bucket:
        dataset = DatasetName(namespaces.safe(bucket), path.strip("/"))
    else:
        dataset = DatasetName(namespaces.FILE, config.absolute(path))
    return dataset, structs.replace(load, rows=sum(counts) if counts else None)


def _split_bucket(path: str) -> tuple[str | None, str]:
    found = re.fullmatch("(s3://[^/]+)/(.*)", path)
    return (found[1], found[2]) if found else (None, path)


def _name(template: str, stream: str) -> str:
    return unstamped(template, TIME).replace(STREAM, stream)
