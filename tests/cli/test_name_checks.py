"""`check` names the globs that match nothing, and the Oracle tables that do not join."""

from meltano_lineage.checks.names import unjoined
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.settings import Settings
from meltano_lineage.settings.naming import name_table
from meltano_lineage.settings.utility import DatasetOverride
from tests.support.recordings import Recording


def test_only_the_globs_that_match_nothing_are_listed(tmp_path):
    project, pii = Recording.copy("v4-mapper", tmp_path), {"pii": True}
    project.configure(
        labels=[
            {"dataset": "lake/*", "column": "ID", "labels": pii},
            {"dataset": "*.tap-old/*", "labels": pii},
            {"dataset": "lake/*", "column": "misspelt", "labels": pii},
        ],
        datasets=[
            {"match": "postgres://*", "namespace": "lake"},
            {"match": "mysql://old*", "namespace": "lake"},
        ],
    )
    shown = " ".join(project.cli("check", status=None).stdout.split())
    assert shown.count("matches nothing") == 3
    for name in ("*.tap-old/*", "misspelt", "mysql://old*"):
        assert f"`{name}` matches nothing" in shown


def test_the_fix_for_an_oracle_table_joins_it():
    server = "oracle://db:1521"
    tapped, in_sql = DatasetName(server, "ORCL.SHOP.ORDERS"), DatasetName(server, "SHOP.ORDERS")
    [gap] = unjoined([tapped, in_sql, DatasetName("oracle://other:1521", "X.SHOP.ORDERS")])
    entry = DatasetOverride(f"{server}/SHOP.*", name="ORCL.{name}")
    assert f"{{match: '{entry.match}', name: '{entry.name}'}}" in gap.fix
    settings = Settings(datasets=[entry])
    assert {name_table(settings, None, each) for each in (tapped, in_sql)} == {tapped}
