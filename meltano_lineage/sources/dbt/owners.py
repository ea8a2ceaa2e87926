"""Who owns a model or an exposure."""

from __future__ import annotations

import re

from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest

_ADDRESS_AFTER_NAME = re.compile(r"(?<=\S)\s*[<(][^<>()@]*@[^<>()]*[>)]")


def owners_of(node: DbtNode, manifest: Manifest) -> list[str]:
    """Its `meta.owner`, then its group's owner."""
    meta = node.meta | (node.config.meta or {})
    groups = (
        [g.owner for g in manifest.groups.values() if g.name == node.group] if node.group else []
    )
    return owner_names([meta.get("owner"), *groups])


def owner_names(owner: object) -> list[str]:
    """Of a text, a mapping or a list of them. An email address is kept only for want of a name."""
    if isinstance(owner, dict):
        return owner_names(owner.get("name")) or owner_names(owner.get("email"))
    if isinstance(owner, list):
        return list(dict.fromkeys(name for each in owner for name in owner_names(each)))
    name = _ADDRESS_AFTER_NAME.sub("", owner).strip() if isinstance(owner, str) else ""
    return [name] if name else []
