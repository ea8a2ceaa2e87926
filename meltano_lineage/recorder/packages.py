"""What a plugin installs, and in which version, without the credentials in its `pip_url`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

_REPOSITORY = re.compile(r"git(?:hub|lab)\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?(?:[@#/\[]|$)")
_REQUIREMENT = re.compile(r"([a-z0-9][\w.-]*)(?:\[.*\])?(?:[<>=!~;].*)?")
# In `name @ url` the name is only a label for whatever the URL holds.
_LABEL = re.compile(r"[\w.-]+(?:\[[^\]]*\])?\s*@\s*(?=[a-z+]+://)")
_VERSION = r"[0-9]{1,8}(?:\.[0-9]{1,8}){1,3}(?:\.?(?:a|b|rc|post|dev)[0-9]{1,8}){0,2}"
_PIN = re.compile(rf"(?:===?|@v?)({_VERSION})(?:[#;]|$)")

FROM_GIT = "+git"
"""Follows the version of a branch, which may be ahead of the release with that number."""


def installed_by(pip_url: str) -> Iterator[str]:
    """The distributions and `owner/repository` pairs that pip's arguments name."""
    return iter(pins(pip_url))


def pins(pip_url: str) -> dict[str, str | None]:
    """What pip's arguments name, each with the release or tag that it is pinned to, if any."""
    found = {}
    for word in _LABEL.sub("", pip_url.lower()).split():
        argument = word.strip("'\"")
        pin = _PIN.search(argument)
        if repository := _REPOSITORY.search(argument):
            found[repository[1]] = pin and pin[1]
        elif requirement := _REQUIREMENT.fullmatch(argument):
            found[re.sub("[_.-]+", "-", requirement[1])] = pin and pin[1]
    return found


def version_number(text: str) -> str | None:
    """None for anything else, and for the 0.0.0 of a package that was built without its number."""
    found = re.fullmatch(rf"({_VERSION})(\+[a-z0-9.]{{1,40}})?", text)
    return text if found and not found[1].startswith("0.0.0") else None


def installed_version(executable: Path) -> str | None:
    """The version of the distribution that gave a virtualenv this executable."""
    from importlib.metadata import Distribution

    root = executable.parent.parent
    for packages in (*root.glob("lib/*/site-packages"), root / "Lib" / "site-packages"):
        for scripts in packages.glob("*.dist-info/entry_points.txt"):
            distribution = Distribution.at(scripts.parent)
            if executable.stem in distribution.entry_points.select(group="console_scripts").names:
                origin = json.loads(distribution.read_text("direct_url.json") or "{}")
                git, version = origin.get("vcs_info"), distribution.version.partition("+")[0]
                if git and (tag := _PIN.match(f"@{git.get('requested_revision')}")):
                    return tag[1]
                return version_number(version + FROM_GIT if git else version)
    return None
