"""Inline the files in `page/` and the data into one HTML document."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Collection, Mapping
from datetime import datetime, timezone
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

from meltano_lineage.core.text import printable
from meltano_lineage.graph import Graph
from meltano_lineage.graph.audit import Audit
from meltano_lineage.graph.formats import States
from meltano_lineage.graph.status import status
from meltano_lineage.report.contents import contents

_STYLES = ("theme", "shell", "canvas", "panel", "overview", "history")
# One module, in this order: each file may use what those before it define.
_SCRIPTS = (
    "dom",
    "lineage",
    "names",
    "runs",
    "health",
    "groups",
    "place",
    "scene",
    "layers",
    "layout",
    "viewport",
    "canvas",
    "bookmarks",
    "panel",
    "overview",
    "history",
    "search",
    "theme",
    "keys",
    "main",
)


def render(
    graph: Graph,
    *,
    states: States | None = None,
    audit: Audit | None = None,
    now: datetime | None = None,
    recent: int | None = None,
    meltano_jobs: Mapping[str, Collection[str]] | None = None,
    planned: bool = False,
) -> str:
    """The whole page. Its policy lets it run its own code, and request nothing.

    `states` are by default `status(graph)`. `recent` is how many of each job's runs were read.
    `meltano_jobs` gives search the ids of runs that belong to each job in meltano.yml.
    A `planned` graph has not run, so its page shows no runs and no states.
    """
    now = now or datetime.now(timezone.utc)
    planned = planned or graph.is_planned
    if states is None:
        states = {} if planned else status(graph, now=now)
    jobs = [(printable(name), sorted(ids)) for name, ids in (meltano_jobs or {}).items()]
    about = {"written": now, "recent": recent, "isPlanned": planned, "meltanoJobs": jobs}
    lines = contents(graph, states, audit or Audit([], []), about)
    style = "\n".join(_read(f"{name}.css") for name in _STYLES)
    script = "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; "
        f"style-src {_digest(style)}; img-src data:; base-uri 'none'; form-action 'none'"
    )
    # With no `<` in it, the data can neither end its element nor open a comment.
    data = msgspec.json.Encoder().encode_lines(lines).decode().replace("<", r"\u003c")
    return Template(_read("index.html")).substitute(
        policy=policy, style=style, data=data, script=script
    )


def _read(name: str) -> str:
    return (files("meltano_lineage.report") / "page" / name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
