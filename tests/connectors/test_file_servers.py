"""One path on an SFTP server may be another file for each user."""

import pytest

from meltano_lineage.sources.pipelines.connectors.accounts import Usage
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from tests.support.connectors import captured

PROD = Usage(environment="prod")


@pytest.mark.parametrize(
    ("plugin", "prefix", "usage", "namespace"),
    [
        ("tap-sftp", "/export", PROD, "file://files"),
        ("tap-sftp", "export", PROD, "file://files/prod.tap-sftp"),
        ("tap-sftp", "export", Usage(environment="dev"), "file://files/dev.tap-sftp"),
        ("tap-sftp", "/export", Usage(None, "prod", "eu"), "file://files/prod.tap-sftp.eu"),
        ("tap-bank", "export", PROD, "file://files/prod.tap-bank"),
        ("tap-bank", "/export", PROD, "file://files/prod.tap-bank"),
        ("tap-bank", "export", None, "file://files"),  # As 0.1.0 stored it.
    ],
)
def test_the_plugin_stands_in_for_its_user(plugin, prefix, usage, namespace, tmp_path):
    tables = [{"table_name": "orders", "search_prefix": prefix}]
    config = {"host": "files", "username": "CANARY", "tables": tables}
    original = {"name": "tap-sftp", "variant": "meltanolabs", "config": config}
    heirs = [{"name": plugin, "inherit_from": "tap-sftp"}] if plugin != "tap-sftp" else []
    tap = captured(tmp_path, original, *heirs)
    found = stream_source(tap, "orders", None, usage=usage)

    assert (found.dataset.namespace, found.dataset.name) == (namespace, "/export/orders")
    assert (found.api or namespace, found.gaps) == ("file://files", ())
    assert "CANARY" not in repr(tap)
