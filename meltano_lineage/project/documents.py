"""Reading the project's files. They hold passwords, so no error quotes their content."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from meltano_lineage.core.debug import debug
from meltano_lineage.errors import SetupError

if TYPE_CHECKING:
    from ruamel.yaml import Node

T = TypeVar("T")

MAX_YAML_BYTES = 4 * 2**20
MAX_YAML_VALUES = 1_000_000
MAX_YAML_LETTERS = 64 * 2**20
MAX_YAML_DEPTH = 100


def read_text(path: Path, limit: int = MAX_YAML_BYTES) -> str:
    debug("file read", file=str(path))
    try:
        if path.stat().st_size > limit:
            raise SetupError(f"{path} is larger than {limit // 2**20} MiB.", "Make it smaller.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(
            f"Cannot read {path}: {error.strerror}.", "Check the file and its permissions."
        ) from None


def read_yaml(path: Path, version: tuple[int, int] | None = None) -> dict[str, Any]:
    """A YAML mapping, by default of version 1.2, as JSON-like values: keys and dates are text."""
    return parse_yaml(read_text(path), path, version)


def parse_yaml(text: str, path: Path, version: tuple[int, int] | None = None) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    yaml = YAML(typ="safe", pure=True)
    yaml.version = version
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The parser's warnings quote the file.
            node = yaml.compose(text)
            if node is None:
                return {}
            _check_size(node, path)
            document = _plain(yaml.constructor.construct_document(node))
    except RecursionError:
        raise _too_deep(path) from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise SetupError(
            f"{path} is not valid YAML{where}.",
            "Look for tabs, non-breaking spaces, bad indents, a repeated key or missing quotes.",
        ) from None
    if not isinstance(document, dict | None):
        raise SetupError(f"{path} is not a YAML mapping.", "Write it as `key: value` lines.")
    return document or {}


def _check_size(root: Node, path: Path) -> None:
    """Count the values with every alias written out, before anything is built from them."""
    from ruamel.yaml import MappingNode, SequenceNode

    level, total, letters = [root], 0, 0
    for _ in range(MAX_YAML_DEPTH):
        below: list[Node] = []
        for node in level:
            if isinstance(node, MappingNode):
                below.extend(value for _, value in node.value)
                below.extend(key for key, _ in node.value)
            elif isinstance(node, SequenceNode):
                below.extend(node.value)
            else:
                letters += len(node.value)
            if total + len(below) > MAX_YAML_VALUES or letters > MAX_YAML_LETTERS:
                raise SetupError(
                    f"{path} expands to more than {MAX_YAML_VALUES:,} values "
                    f"or {MAX_YAML_LETTERS // 2**20} MiB.",
                    "Use fewer aliases inside anchors.",
                )
        if not below:
            return
        level, total = below, total + len(below)
    raise _too_deep(path)


def _too_deep(path: Path) -> SetupError:
    return SetupError(
        f"{path} is nested more than {MAX_YAML_DEPTH} levels deep.",
        "Flatten it, and look for an anchor that contains itself.",
    )


def _plain(value: object) -> Any:
    if isinstance(value, dict):
        return {_plain(str(key)): _plain(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_plain(child) for child in value]
    if isinstance(value, str):
        return storable(value)
    return value.isoformat() if isinstance(value, date) else value


def storable(text: str) -> str:
    """Join the surrogate pairs that YAML's escapes leave apart, and replace lone halves."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def convert(document: object, shape: type[T], path: Path) -> T:
    """Check a document's shape. msgspec's messages name types and keys, never values."""
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise SetupError(f"{path} has the wrong shape: {error}.", "Correct that entry.") from None


def read_json(path: Path, shape: type[T], fix: str, limit: int = MAX_YAML_BYTES) -> T:
    try:
        return msgspec.json.decode(read_text(path, limit), type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SetupError(f"{path} is damaged: {error}.", fix) from None


def read_dotenv(path: Path, shell: Mapping[str, str]) -> dict[str, str]:
    """`.env`, interpolated from `shell`. On its own, python-dotenv would use our environment."""
    if not path.is_file():
        return {}
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    known = dict(shell)
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.key and binding.value is not None:
            value = "".join(atom.resolve(known) for atom in parse_variables(binding.value))
            values[binding.key] = known[binding.key] = value
    return values
