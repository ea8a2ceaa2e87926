"""How files and object keys are named as datasets, by connectors and by SQL alike."""

from __future__ import annotations

import re

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.urls import Url

TIME_STAMP = r"\d{4}-?\d\d-?\d\d(?:\.?T\d{6})?"
# Without a template to say where a stamp is, other long numbers must not be taken for one.
LONE_TIME_STAMP = re.compile(rf"(?<!\d)(?=20\d\d-?[01]\d-?[0-3]\d){TIME_STAMP}(?!\d)")
_FILE_SCHEMES = {"file", "s3", "gs", "abfss", "wasbs", "azure", "hdfs", "dbfs", "oss", "r2"}
_OBJECT_STORES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs"}


def url_dataset(url: Url, prefix: str = "") -> DatasetName:
    key = "/".join(filter(None, (url.path.strip("/"), prefix.strip("/"))))
    if store := _OBJECT_STORES.get(url.scheme):
        return DatasetName(namespaces.server(store, url.host), key)
    scheme = namespaces.FILE if url.scheme in ("sftp", "ssh", "scp", "ftp") else url.scheme
    return DatasetName(namespaces.safe(f"{scheme}://{url.address}"), f"/{key}")


def at_endpoint(dataset: DatasetName, endpoint: str) -> DatasetName:
    """What is in a bucket, as it is named in a store with S3's API. Anything else stays."""
    scheme, _, bucket = dataset.namespace.partition("://")
    return DatasetName(namespaces.s3(bucket, endpoint), dataset.name) if scheme == "s3" else dataset


def is_file(dataset: DatasetName) -> bool:
    """Or a folder, or a stage."""
    return is_stage(dataset) or dataset.namespace.partition(":")[0] in _FILE_SCHEMES


def is_stage(dataset: DatasetName) -> bool:
    return dataset.name.startswith("@")


def without_stamps(path: str) -> str:
    """The name that a series of files shares. A glob's star counts as a time stamp.

    >>> without_stamps("in/orders-20270101T120000.csv"), without_stamps("in/orders/*.parquet")
    ('in/orders.csv', 'in/orders')
    """
    return unstamped(re.sub(r"\*+", "*", LONE_TIME_STAMP.sub("*", path)), "*")


def unstamped(template: str, stamp: str) -> str:
    """Take out each time stamp with its separator, and any folder or file named by time alone."""
    time = re.escape(stamp)
    segments = (re.sub(rf"[-_.]{time}|{time}[-_]?", "", part) for part in template.split("/"))
    kept = [
        segment
        for segment, original in zip(segments, template.split("/"), strict=True)
        if segment == original or not re.fullmatch(r"(\.\w+)*|\w+=", segment)
    ]
    return "/".join(kept)
