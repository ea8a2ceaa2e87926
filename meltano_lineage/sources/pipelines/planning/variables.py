"""Settings that come from variables, which a pull request's job does not have.

The snapshot keeps the allow-listed value of each, with a digest of what a fresh clone makes of the
setting. It stands in for as long as the clone makes the same of it.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.project import Plugin
from meltano_lineage.sources.pipelines.connectors.capturing import capture, location_settings
from meltano_lineage.store.evidence.pipelines import Connector
from meltano_lineage.store.evidence.runs import digest_of

_CHOOSING = ("_select", "_select_filter", "_metadata", "_schema", "stream_maps")


class SuppliedSetting(Struct, frozen=True):
    plugin: str
    name: str
    value: Any
    cloned: str


def supplied_settings(
    plugin: Plugin, cloned: Plugin, root: Path, before: Iterable[SuppliedSetting]
) -> list[SuppliedSetting]:
    """What variables give the plugin here. Where they give nothing, what they gave `before`.

    A variable that is named in the config gives the same to any plugin. One that is named after a
    plugin gives it to that plugin's heirs too.
    """
    here, bare = _digests(plugin, root), _digests(cloned, root)
    written = {name for name, _, unset in location_settings(cloned) if unset}
    found = {
        each.name: replace(each, plugin=plugin.name)
        for each in sorted(before, key=lambda each: each.plugin == plugin.name)
        if bare.get(each.name) == each.cloned
        if each.plugin in (plugin.name, *plugin.ancestry) or each.name in written
    }
    values = capture(plugin, root).settings
    for name in (name for name in values if here[name] != bare[name]):
        found[name] = SuppliedSetting(plugin.name, name, values[name], bare[name])
    return [found[name] for name in sorted(found)]


def overridden_settings(plugins: list[Plugin], cloned: list[Plugin]) -> list[str]:
    """Those that a clone would read from the files with no sign that a variable replaces them."""
    return [
        f"the `{name.removeprefix('_')}` of {plugin.name}"
        for plugin, bare in zip(plugins, cloned, strict=True)
        for name in _CHOOSING
        if plugin.setting(name) != bare.setting(name) and not bare.unset_variables(name)
    ]


def planned_connector(
    plugin: Plugin, cloned: Plugin, root: Path, supplied: Iterable[SuppliedSetting]
) -> Connector:
    """Of several values for one setting, the last counts."""
    connector = capture(plugin, root)
    for each in supplied_settings(plugin, cloned, root, supplied):
        connector.settings[each.name] = each.value
        connector.unresolved.pop(each.name, None)
    return connector


def _digests(plugin: Plugin, root: Path) -> dict[str, str]:
    def digest(*parts: object) -> str:
        text = msgspec.json.encode(parts, enc_hook=str).replace(str(root).encode(), b"")
        return digest_of(text)[:12]

    return {name: digest(value, unset) for name, value, unset in location_settings(plugin)}
