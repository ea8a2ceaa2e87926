"""Superset's dashboards as dbt exposures, merged into a file that people edit too.

Each exposure's `meta` holds its dashboard's UUID and a checksum of every value as Superset last
gave it. A value with another checksum is somebody's own, on whichever machine this runs.
"""

from __future__ import annotations

import hashlib
import io
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString as Quoted

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.files import replacing, with_line_ends_of
from meltano_lineage.core.text import has_jinja
from meltano_lineage.errors import SetupError, UsageError
from meltano_lineage.graph import Graph
from meltano_lineage.project.documents import convert, read_text, read_yaml
from meltano_lineage.recorder.dbt_projects import PROJECT_FILE, DbtProject
from meltano_lineage.sources.dbt.exposures import NOBODY, SUPERSET_DASHBOARD
from meltano_lineage.sources.superset.reading import Dashboard
from meltano_lineage.superset_sync.models import Models

DEFAULT_FILE = "exposures/superset_dashboards.yml"
_CHECKSUMS = "superset_checksums"


@dataclass
class Written:
    path: Path
    added: int = 0
    updated: int = 0
    removed: int = 0
    warnings: list[Gap] = field(default_factory=list)


# Of meltano.yml and its includes, a logging config, and dbt_project.yml.
_CONFIG_KEYS = {"plugins", "environments", "jobs", "schedules", "project_id", "handlers", "profile"}


class _Config(msgspec.Struct):
    meta: dict[str, Any] | None = None


class _Entry(msgspec.Struct):
    name: str | int
    url: str | None = None
    owner: dict[str, Any] | None = None
    depends_on: list[str] | None = None
    config: _Config | None = None


class _File(msgspec.Struct):
    exposures: list[_Entry] | None = None


class _Paths(msgspec.Struct, rename="kebab"):
    model_paths: list[str] = msgspec.field(default_factory=list)


def write_exposures(
    dashboards: list[Dashboard], models: Models, graph: Graph, path: Path | None
) -> Written:
    project = _only_project(models)
    written = Written(path or _default_path(project))
    references = _references(dashboards, models, graph, written)
    document = _load(written.path)
    before = _dump(document)
    exposures = _child(document, "exposures", CommentedSeq)
    taken = {str(each["name"]) for each in exposures} | _names_elsewhere(models, written.path)
    known = {
        _meta(each).get(SUPERSET_DASHBOARD) or each.get("url"): each for each in reversed(exposures)
    }
    for dashboard in sorted(dashboards, key=lambda dashboard: dashboard.id):
        keys = (dashboard.uuid, dashboard.url, _url_by_id(dashboard))
        exposure = next((known.pop(key) for key in keys if key and key in known), None)
        if exposure is None:
            exposure = CommentedMap(name=Quoted(_new_name(dashboard, taken)), type="dashboard")
            exposures.append(exposure)
            _merge(exposure, dashboard, references[dashboard.id])
            written.added += 1
        else:
            was = repr(exposure)
            unproven = _still_valid(exposure, models) if dashboard.gaps else set()
            _merge(exposure, dashboard, sorted({*references[dashboard.id], *unproven}))
            written.updated += repr(exposure) != was
        written.warnings += dashboard.gaps
        if not (exposure["depends_on"] or dashboard.gaps):
            reason = f"The dashboard `{dashboard.title}` reads no table of dbt's."
            written.warnings.append(Gap(reason, "If it should, declare that table as a source."))
    _remove_gone(exposures, {_identity(dashboard) for dashboard in dashboards}, written)
    if (after := _dump(document)) != before:
        after = with_line_ends_of(written.path, after)
        with replacing(written.path) as stream:
            stream.write(after.encode())
    return written


def without_jinja(text: str) -> str:
    """What dbt renders as this very text."""
    return text.replace("{", "{{ '{' }}") if has_jinja(text) else text


def _references(
    dashboards: list[Dashboard], models: Models, graph: Graph, written: Written
) -> dict[int, list[str]]:
    """Raises if no dashboard has any, which is more likely a wrong set-up than the truth."""
    used = {dashboard.id: models.behind(dashboard.tables, graph) for dashboard in dashboards}
    if not any(used.values()):
        gaps = (f" {gap}" for dashboard in dashboards for gap in dashboard.gaps)
        raise SetupError(
            "No dashboard reads a table of dbt's manifest, so no exposure was changed.",
            f"Run dbt in the environment that Superset shows.{next(gaps, '')}",
        )
    private = {model for each in used.values() for model in each if model.is_private}
    for name in sorted(model.node.name for model in private):
        reason = f"A dashboard reads the private model `{name}`, which no exposure may name."
        written.warnings.append(Gap(reason, "Make its `access` protected or public."))
    return {key: sorted(model.reference for model in each - private) for key, each in used.items()}


def _still_valid(exposure: CommentedMap, models: Models) -> set[str]:
    """A dashboard that was not read whole may still use what it used before."""
    checksums = _checksums(exposure)
    references = (model.reference for model in models.all() if not model.is_private)
    return {each for each in references if _checksum("depends_on", each) in checksums}


def _merge(exposure: CommentedMap, dashboard: Dashboard, references: list[str]) -> None:
    checksums = _checksums(exposure)
    wanted = {
        "label": without_jinja(dashboard.title),
        "url": without_jinja(dashboard.url),
        "owner": without_jinja(", ".join(sorted(dashboard.owners)) or NOBODY),
    }
    for name, value in wanted.items():
        holder, key = (exposure, name)
        if name == "owner":
            holder, key = _child(exposure, name, CommentedMap), "name"
        is_ours = key not in holder or _checksum(name, holder[key]) in checksums
        if is_ours and _checksum(name, value) not in checksums:
            holder[key] = Quoted(value)
    _merge_references(exposure, references, checksums)
    values = [*wanted.items(), *(("depends_on", reference) for reference in references)]
    meta = _child(_child(exposure, "config", CommentedMap), "meta", CommentedMap)
    meta[SUPERSET_DASHBOARD] = Quoted(_identity(dashboard))
    meta[_CHECKSUMS] = Quoted(" ".join(_checksum(*value) for value in values))


def _merge_references(exposure: CommentedMap, wanted: list[str], checksums: set[str]) -> None:
    present = _child(exposure, "depends_on", CommentedSeq)
    for index, reference in reversed(list(enumerate(present))):
        if reference not in wanted and _checksum("depends_on", reference) in checksums:
            if comment := _comment(present.ca.items.get(index)):
                exposure.yaml_set_comment_before_after_key("depends_on", comment, indent=4)
            del present[index]
    for reference in wanted:
        if reference not in present and _checksum("depends_on", reference) not in checksums:
            present.insert(sum(other < reference for other in present), reference)
            present.fa.set_block_style()


def _remove_gone(exposures: CommentedSeq, current: set[str], written: Written) -> None:
    for index, exposure in reversed(list(enumerate(exposures))):
        if _meta(exposure).get(SUPERSET_DASHBOARD) in (None, *current):
            continue
        if _is_edited(exposure) or _comment(exposures.ca.items.get(index)):
            reason = f"The dashboard of the exposure `{exposure['name']}` is no longer shown."
            written.warnings.append(Gap(reason, "It has edits, so delete it yourself."))
        else:
            del exposures[index]
            written.removed += 1


def _is_edited(exposure: CommentedMap) -> bool:
    rest = dict(exposure)
    del rest["name"]
    config, owner = rest.pop("config"), dict(rest.pop("owner", None) or {})
    values = [("depends_on", reference) for reference in rest.pop("depends_on", None) or ()]
    values += [("owner", owner.pop("name", None)), *owner.items(), *rest.items()]
    ours = _checksums(exposure) | {_checksum("type", "dashboard")}
    return (
        any(_checksum(*value) not in ours for value in values)
        or (len(config), len(config["meta"])) != (1, 2)
        or "#" in re.sub(r'"(\\.|[^"\\\n])*"', "", _dump(exposure))
    )


def _comment(tokens: list[Any] | None) -> str:
    flat = [t for each in tokens or () for t in (each if isinstance(each, list) else [each]) if t]
    return "\n".join(line for token in flat for line in re.findall(r"# ?(.*)", token.value))


def _checksum(key: str, value: object) -> str:
    return hashlib.sha256(ascii(f"{key} {value}").encode()).hexdigest()[:8]


def _checksums(exposure: CommentedMap) -> set[str]:
    return set(str(_meta(exposure).get(_CHECKSUMS, "")).split())


def _meta(exposure: CommentedMap) -> dict[str, Any]:
    return (exposure.get("config") or {}).get("meta") or {}


def _child(parent: CommentedMap, key: str, kind: type[CommentedMap | CommentedSeq]) -> Any:
    if parent.get(key) is None:
        parent[key] = kind()
    return parent[key]


def _identity(dashboard: Dashboard) -> str:
    return dashboard.uuid or _url_by_id(dashboard)


def _url_by_id(dashboard: Dashboard) -> str:
    """As dbt-superset-lineage writes it."""
    return f"{dashboard.url.rstrip('/').rpartition('/')[0]}/{dashboard.id}"


def _new_name(dashboard: Dashboard, taken: set[str]) -> str:
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", dashboard.title))
    name = "_".join(re.findall("[a-z0-9]+", letters.casefold())) or f"dashboard_{dashboard.id}"
    while name in taken:
        name += f"_{dashboard.id}"
    taken.add(name)
    return name


def _names_elsewhere(models: Models, path: Path) -> set[str]:
    return {
        exposure.name
        for project, manifest in models.manifests
        for exposure in manifest.exposures.values()
        if (project.directory / exposure.original_file_path).resolve() != path.resolve()
    }


def _default_path(project: DbtProject) -> Path:
    file = project.directory / PROJECT_FILE
    folders = convert(read_yaml(file), _Paths, file).model_paths
    folder = project.rendered(folders[0]) if folders else "models"
    if folder is None:
        raise UsageError(f"The `model-paths` of {file} cannot be read.", "Name a file with -o.")
    return project.directory / folder / DEFAULT_FILE


def _only_project(models: Models) -> DbtProject:
    projects = {project.directory: project for project, _ in models.manifests}
    if len(projects) > 1:
        names = ", ".join(project.plugin for project in projects.values())
        raise UsageError(f"There are several dbt projects: {names}.", "Choose one with --dbt.")
    return projects.popitem()[1]


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _load(path: Path) -> CommentedMap:
    text = read_text(path) if path.is_file() else ""
    if text and (plain := read_yaml(path)):
        if plain.keys() & _CONFIG_KEYS:
            raise UsageError(
                f"{path} is not one of dbt's properties files.", "Choose another file."
            )
        convert(plain, _File, path)
    else:
        text = "\n".join([*re.findall("#.*", text), "version: 2\n"])
    document: CommentedMap = _yaml().load(text)
    return document


def _dump(document: CommentedMap) -> str:
    _yaml().dump(document, text := io.StringIO())
    return text.getvalue()
