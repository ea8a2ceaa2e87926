"""Connectors captured from a real, one-plugin Meltano project."""

import json

from meltano_lineage.project import Project
from meltano_lineage.sources.pipelines.connectors.capturing import capture

EXTRACTOR = {"name": "tap-shop", "namespace": "tap_shop"}


def captured(directory, *plugins):
    """Capture the last of these plugin entries; a loader is paired with tap-shop."""
    name = plugins[-1]["name"]
    is_loader = name.startswith("target")
    listed = (
        {"extractors": [EXTRACTOR], "loaders": plugins} if is_loader else {"extractors": plugins}
    )
    (directory / "meltano.yml").write_text(json.dumps({"plugins": listed}))
    project = Project.find(directory)
    extractor = project.plugin("tap-shop", None) if is_loader else None
    return capture(project.plugin(name, None, extractor=extractor), directory)


def with_rule(directory, rule, config):
    """A plugin from the Hub, in a project without lock files."""
    package, _, variant = rule.partition("--")
    return captured(directory, {"name": package, "variant": variant, "config": config})
