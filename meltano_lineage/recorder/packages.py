"""What a plugin's `pip_url` installs, without the credentials that it may hold."""

from __future__ import annotations

import re
from collections.abc import Iterator

_REPOSITORY = re.compile(r"git(?:hub|lab)\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?(?:[@#/\[]|$)")
_REQUIREMENT = re.compile(r"([a-z0-9][\w.-]*)(?:\[.*\])?(?:[<>=!~;].*)?")
# In `name @ url` the name is only a label for whatever the URL holds.
_LABEL = re.compile(r"[\w.-]+(?:\[[^\]]*\])?\s*@\s*(?=[a-z+]+://)")


def installed_by(pip_url: str) -> Iterator[str]:
    """The distributions and `owner/repository` pairs that pip's arguments name."""
    for word in _LABEL.sub("", pip_url.lower()).split():
        argument = word.strip("'\"")
        if repository := _REPOSITORY.search(argument):
            yield repository[1]
        elif requirement := _REQUIREMENT.fullmatch(argument):
            yield re.sub("[_.-]+", "-", requirement[1])
