"""Run Meltano commands in a project, and keep what they left as a recording for the tests.

Run it with .venv/bin/python. Use made-up data: a log can hold records.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from bootstrap import BIN, CHECKOUT, announce
from dotenv import dotenv_values
from ruamel.yaml import YAML

from meltano_lineage.errors import LineageError
from meltano_lineage.project import Project
from meltano_lineage.project.logging_config import find_logs
from meltano_lineage.project.settings import flatten

LOG = "logs/meltano.jsonl"
COPIED = ("meltano.yml", "logging.yaml", "plugins/*/*.lock", ".meltano/run/**/tap.properties.json")
OFFLINE = {
    "MELTANO_SEND_ANONYMOUS_USAGE_STATS": "false",
    "MELTANO_CLI_DISABLE_VERSION_CHECK": "true",
}
CANARY = "CANARY"  # The tests fail if this word reaches an event, the store or a message.
SECRET_NAME = re.compile(r"passw|passphrase|secret|token|credential|salt|(api|access|private).?key")
URL_PASSWORD = re.compile(r"(://[^\s:/@\"]*:)[^\s\"]+@")
SHORTEST_SECRET = 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the recording's folder, such as v4-two-loaders")
    parser.add_argument("project", type=Path)
    parser.add_argument("commands", nargs="+", help="such as 'run tap-csv target-jsonl'")
    parser.add_argument("--about", required=True, help="one line on what the recording shows")
    parser.add_argument("--meltano", default=BIN / "meltano", help="another release's program")
    parser.add_argument("--into", type=Path, default=CHECKOUT / "tests" / "recordings" / "runs")
    parser.add_argument(
        "--keep", action="append", default=[], metavar="VARIABLE", help="copy this one from .env"
    )
    return parser.parse_args()


def secret_settings(project: Project, dotenv: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Those that a plugin marks as secret or whose name says so, in any environment."""
    settings = list(dotenv.items())
    for environment in [None, *project.environments]:
        for kind in set(project.plugin_types.values()):
            for plugin in project.plugins(kind, environment):
                config = flatten(plugin.config()).items()
                yield from ((name, value) for name, value in config if plugin.is_sensitive(name))
                settings += config
        for mapping in project.mappings(environment):
            settings += flatten(mapping.config).items()
    for name, value in settings:
        # Stream maps are keyed by column, and a column may be called `password`.
        if SECRET_NAME.search(name.lower()) and not name.startswith("stream_maps"):
            yield name, value


def secret_texts(project: Project, dotenv: Mapping[str, object]) -> set[str]:
    """Each line of each secret, as it is written in YAML, JSON, JSON inside JSON and URLs."""
    texts = set()
    for name, value in secret_settings(project, dotenv):
        if not value or value is True:
            continue
        text = str(value)
        if len(text) < SHORTEST_SECRET or any(text in plugin for plugin in project.plugin_types):
            sys.exit(f"Replacing `{name}` would spoil other text. Give it a longer, unique value.")
        for line in filter(lambda line: len(line) >= SHORTEST_SECRET, [text, *text.splitlines()]):
            for ascii_only in (True, False):
                escaped = json.dumps(line, ensure_ascii=ascii_only)[1:-1]
                texts |= {escaped, json.dumps(escaped)[1:-1]}
            texts |= {line, line.replace("'", "''"), quote(line, safe="")}
    return texts


def scrub(text: str, secrets: set[str], folders: Mapping[Path, str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, CANARY)
    names = {str(folder): name for folder, name in folders.items() if folder.parent != folder}
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    text = re.sub(rf"(?:{longest_first})(?![\w-])", lambda found: names[found[0]], text)
    return URL_PASSWORD.sub(rf"\1{CANARY}@", text)


def project_files(root: Path) -> dict[str, str]:
    included = YAML(typ="safe").load(root / "meltano.yml").get("include_paths", [])
    paths = (path for pattern in (*COPIED, *included) for path in root.glob(pattern))
    return {str(path.relative_to(root)): path.read_text("utf-8") for path in paths}


def record(arguments: argparse.Namespace) -> None:
    project, target = Project.find(arguments.project), arguments.into / arguments.name
    root, log = project.root, project.root / LOG
    if target.exists():
        sys.exit(f"{target} exists. Choose another name, or delete it.")
    if log not in find_logs(project).files:
        sys.exit(f"The project must log to {LOG}. Copy this repository's logging.yaml into it.")
    dotenv = dotenv_values(root / ".env")
    secrets = secret_texts(project, dotenv)

    meltano, variables = Path(arguments.meltano).absolute(), os.environ | OFFLINE
    version = subprocess.check_output([meltano, "--version"], env=variables, text=True).split()[-1]
    log.parent.mkdir(exist_ok=True)
    earlier, commands = log.stat().st_size if log.exists() else 0, []
    for command in arguments.commands:
        announce(f"meltano {command}")
        status = subprocess.call([meltano, *shlex.split(command)], cwd=root, env=variables)
        commands.append({"command": f"meltano {command}", "exit_code": status})

    truth = {"meltano": version, "about": arguments.about, "runs": [], "commands": commands}
    files = project_files(root) | {
        LOG: log.read_bytes()[earlier:].decode(),
        "truth.json": json.dumps(truth, indent=1) + "\n",
        ".env": "".join(
            f"{name}={json.dumps(value, ensure_ascii=False)}\n"
            for name, value in dotenv.items()
            if name in arguments.keep or value in secrets
        ),
    }
    folders = {
        Path(tempfile.gettempdir()): "/srv/temp",
        Path.home(): "/srv/home",
        Path(sys.base_prefix, "lib"): "/srv/python/lib",
        CHECKOUT: "/srv/checkout",
        meltano.parents[1]: "/srv/venv",
        root: "/srv/project",
    }
    for name, text in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(scrub(text, secrets, folders), "utf-8")
    announce(f"Read the files in {target}, then fill in `runs` in its truth.json.")


if __name__ == "__main__":
    try:
        record(parse_arguments())
    except LineageError as error:
        sys.exit(str(error))
