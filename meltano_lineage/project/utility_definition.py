"""Adds the utility to a project, and brings its definition there up to date."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from meltano_lineage.core.files import replacing, with_line_ends_of
from meltano_lineage.errors import SetupError
from meltano_lineage.project.documents import parse_yaml, read_text, read_yaml
from meltano_lineage.project.origin import DISTRIBUTION
from meltano_lineage.project.project import Project
from meltano_lineage.project.project_file import PROJECT_FILE, Block, ProjectFile
from meltano_lineage.project.yaml_additions import Addition, with_addition

NAME = "lineage"
_VARIANT = "meltano-lineage"
_LOCK = f"plugins/utilities/{DISTRIBUTION}--{_VARIANT}.lock"
_UTILITIES = ("plugins", "utilities")
_BYTE_ORDER_MARK = "\ufeff"


def has_utility(project: Project) -> bool:
    utilities = project.plugins("utilities", None)
    return any(each.name == NAME or each.executable.endswith(DISTRIBUTION) for each in utilities)


def add_utility(project: Project, pip_url: str) -> list[str]:
    """Four lines in `meltano.yml`, and the rest in a lock file."""
    if NAME in project.plugin_types:
        raise SetupError(
            f"One of the project's {project.plugin_types[NAME]} is named `{NAME}`.",
            "Rename it, as the utility takes that name.",
        )
    # Without `inherit_from`, `meltano lock` would look for the plugin on the Hub, and fail.
    entry = {"name": NAME, "inherit_from": DISTRIBUTION, "variant": _VARIANT, "pip_url": pip_url}
    path = project.root / PROJECT_FILE
    text = _with_additions(path, [(_UTILITIES, [entry])])
    locked = list(_write_lock(project))  # First, as Meltano cannot start without it.
    _write(path, text)
    return [f"{PROJECT_FILE}: added the utility `{NAME}`, from {pip_url}.", *locked]


def update_definition(project: Project) -> Iterator[str]:
    """Rewrite the lock file, or add what is new to a copy that `meltano add --from-ref` made."""
    for path in project.config_files:
        entries = (read_yaml(path).get("plugins") or {}).get("utilities") or ()
        for index, entry in enumerate(entries):
            if entry.get("variant") != _VARIANT:
                continue
            if entry.get("inherit_from") == DISTRIBUTION:
                yield from _write_lock(project)
            elif entry.get("namespace") and (missing := _missing_from(entry)):
                additions = [((*_UTILITIES, index, key), new) for key, new in missing.items()]
                _write(path, _with_additions(path, additions))
                for key, new in missing.items():
                    names = new if isinstance(new, dict) else [each["name"] for each in new]
                    place = f"the {key} of `{entry['name']}`"
                    yield f"{path.name}: added {', '.join(names)} to {place}."


def _definition() -> Block:
    """A checkout's own file, of which the wheel carries a copy."""
    path = Path(__file__).parents[2] / "plugin_definitions" / "utility.yml"
    packaged = distribution(DISTRIBUTION).read_text(f"extra_metadata/{path.name}")
    definition: Block = YAML(typ="safe").load(read_text(path) if path.is_file() else packaged)
    return definition


def _missing_from(entry: Block) -> dict[str, Addition]:
    definition = _definition()
    settings = {setting["name"] for setting in entry.get("settings") or ()}
    commands = entry.get("commands") or {}
    missing: dict[str, Addition] = {
        "settings": [each for each in definition["settings"] if each["name"] not in settings],
        "commands": {k: v for k, v in definition["commands"].items() if k not in commands},
    }
    return {key: new for key, new in missing.items() if new}


def _write_lock(project: Project) -> Iterator[str]:
    path = project.root / _LOCK
    lock = {"plugin_type": "utilities", **_definition(), "name": DISTRIBUTION}
    # Meltano installs nothing without one here, and uses another folder if it is the plugin's own.
    lock["pip_url"] = "./set-pip_url-in-meltano.yml"
    text = json.dumps(lock, indent=2) + "\n"
    existed = path.is_file()
    if not existed or read_text(path) != text:
        _write(path, with_line_ends_of(path, text))
        yield f"{'Updated' if existed else 'Created'} {_LOCK}, with its settings and commands."


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def _with_additions(path: Path, additions: Iterable[tuple[Sequence[str | int], Addition]]) -> str:
    """The file's new text, which is read back to show that nothing else changes for Meltano."""
    whole = path.read_bytes().decode()
    text = whole.removeprefix(_BYTE_ORDER_MARK)
    mark = whole[: len(whole) - len(text)]
    for place, addition in additions:
        expected = _extended(_read_by_meltano(text), place, addition)
        text = with_addition(text, place, addition)
        if _read_by_meltano(text) != expected:
            raise SetupError(
                f"Cannot add to `{place[-1]}` in {path} without changing something else.",
                "Write that part out, with no anchor or alias, and run this again.",
            )
    return mark + text


def _read_by_meltano(text: str) -> Block | None:
    try:
        document = parse_yaml(text, Path(PROJECT_FILE))
    except SetupError:
        return None
    return {key: value for key, value in document.items() if key in ProjectFile.__struct_fields__}


def _extended(value: Any, place: Sequence[str | int], addition: Addition) -> Any:
    if not place:
        return (
            [*(value or ()), *addition] if isinstance(addition, list) else (value or {}) | addition
        )
    step, *rest = place
    if isinstance(step, int):
        return [*value[:step], _extended(value[step], rest, addition), *value[step + 1 :]]
    return (value or {}) | {step: _extended((value or {}).get(step), rest, addition)}
