"""What a dbt command line says."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from meltano_lineage.recorder.block_records import UNREPEATABLE, DbtSelection
from meltano_lineage.recorder.dbt_projects import PROGRAMS
from meltano_lineage.recorder.dbt_records import WORKING_VERBS

_VERBS = WORKING_VERBS | {
    *("clean", "clone", "compile", "debug", "deps", "docs", "init", "list", "ls", "parse"),
    *("run-operation", "show", "source"),
}
OPTIONS = {
    "--project-dir": "DBT_PROJECT_DIR",
    "--profiles-dir": "DBT_PROFILES_DIR",
    "--profile": "DBT_PROFILE",
    "--target": "DBT_TARGET",
    "-t": "DBT_TARGET",
    "--target-path": "DBT_TARGET_PATH",
}
_SELECT = ("--select", "-s", "--models", "--model", "-m")
_NARROWING = re.compile(r"--selector|--(?:exclude-)?resource-types?")
_NARROWING_VARIABLE = re.compile(r"DBT_(?:ENGINE_)?(?:SELECTOR|(?:EXCLUDE_)?RESOURCE_TYPES)")
_PLAIN = re.compile(r"\+?(?:tag:|path:)?[\w./-]{1,200}\+?")
_STATEFUL = re.compile(r"\b(?:state|result|source_status):")


def dbt_program(executable: str) -> str | None:
    program = Path(executable).name.removesuffix(".exe")
    return program if program in PROGRAMS else None


def verb_and_options(arguments: list[str]) -> tuple[str | None, dict[str, str]]:
    """The verb, and the options that locate things, by the variables that they override."""
    verb, options, words = None, {}, iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in OPTIONS:
            options[OPTIONS[name]] = value if equals else next(words, "")
        elif word.startswith("-t"):
            options["DBT_TARGET"] = word[2:]
        elif word in ("--help", "-h"):
            return None, options
        elif word in _VERBS:
            verb = verb or word
    return verb, options


def selection_of(arguments: list[str], variables: Mapping[str, str]) -> DbtSelection:
    """Only plain names, tags and paths are kept as they are."""
    selection, option = DbtSelection(), ""
    other = [f"{k}={v}" for k, v in variables.items() if v and _NARROWING_VARIABLE.fullmatch(k)]
    for argument in arguments:
        value = argument
        if argument.startswith("--"):
            option, _, value = argument.partition("=")
        elif argument.startswith("-"):
            option, value = argument[:2], argument[2:]
        for word in value.split():
            if option in (*_SELECT, "--exclude") and _PLAIN.fullmatch(word):
                (selection.select if option in _SELECT else selection.exclude).append(word)
            elif option in (*_SELECT, "--exclude") or _NARROWING.fullmatch(option):
                other.append(f"{option} {word}")
            elif word.startswith("$") and not option:  # In a later block, it may be any option.
                other.append(word)
    if text := " ".join(sorted(other)):
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
        selection.other = UNREPEATABLE if _STATEFUL.search(text) else digest
    return selection
