"""The events, answers and lineage lines in the manual are real. `--update-golden` renews them."""

import json
import re
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from meltano_lineage import protocol
from tests.support.environment import CHECKOUT
from tests.support.recordings import RECORDINGS, Recording, cli

DOCS = CHECKOUT / "docs"
PROMPT = "$ meltano invoke lineage "
WIDTH = 110


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-mapper", tmp_path)


@pytest.fixture
def check_blocks(request):
    """Compare a page's code blocks in one language with what `renew` makes of each."""

    def check(page, language, renew):
        path = DOCS / page
        block = re.compile(rf"(?<=```{language}\n).*?(?=```)", re.DOTALL)
        renewed, count = block.subn(lambda found: renew(found[0]), path.read_text("utf-8"))
        if request.config.getoption("--update-golden"):
            path.write_text(renewed, "utf-8")
        assert count
        assert path.read_text("utf-8") == renewed

    return check


def indented(value, indent="", key=""):
    """JSON in which whatever fits on one line has one line."""
    line = indent + key + json.dumps(value)
    if len(line) < WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        (start, end), members = "{}", [(f'"{name}": ', each) for name, each in value.items()]
    else:
        (start, end), members = "[]", [("", each) for each in value]
    body = ",\n".join(indented(each, indent + "  ", name) for name, each in members)
    return f"{indent}{key}{start}\n{body}\n{indent}{end}"


def test_the_lineage_of_a_hashed_column(shop, check_blocks):
    *_, end = (event for event in shop.events() if event["job"]["name"].endswith("customers"))
    hashed = end["outputs"][0]["facets"]["columnLineage"]["fields"]["email_hash"]
    check_blocks("events.md", "json", lambda _: indented({"email_hash": hashed}) + "\n")


def test_the_output_of_the_graph_commands(shop, check_blocks, tmp_path):
    edited = Recording.copy("v4-mapper", tmp_path / "edited")
    config = edited.root / "meltano.yml"
    config.write_text(config.read_text().replace("md5(email)", "email"))
    (shop.root / "old.json").write_text(shop.cli().stdout)
    (shop.root / "new.json").write_text(edited.cli().stdout)

    def run(command):
        arguments = command.removeprefix(PROMPT).split()
        return f"{command}\n{shop.cli(*arguments, status=int(arguments[0] == 'diff')).stdout}"

    def renew(block):
        return "".join(run(line) for line in block.splitlines() if line.startswith(PROMPT))

    check_blocks("graph.md", "console", renew)


def test_the_output_of_the_audit(shop, check_blocks):
    settings = re.search(r"```yaml\n(.*?)```", (DOCS / "audit.md").read_text("utf-8"), re.DOTALL)
    shop.configure(**YAML().load(settings[1]))

    def renew(block):
        arguments = (command := block.splitlines()[0]).removeprefix(PROMPT).split()
        return f"{command}\n{shop.cli(*arguments, status=int(arguments == ['audit'])).stdout}"

    check_blocks("audit.md", "console", renew)


def test_the_trace_and_the_status_in_the_readme(check_blocks, tmp_path):
    """Its plan is checked with the plans."""

    def renew(block):
        if not (command := block.splitlines()[0]).startswith(PROMPT):
            return block
        arguments = command.removeprefix(PROMPT).split()
        has_failed = arguments == ["status"]
        events = RECORDINGS / "readme" / ("*.jsonl" if has_failed else "good-night.jsonl")
        shown = cli(*arguments, "--load", str(events), cwd=tmp_path, status=int(has_failed))
        return f"{command}\n{shown.stdout}"

    check_blocks("../README.md", "console", renew)


def test_a_tap_needs_only_the_standard_library_to_log_its_dataset():
    def logged(code, *options):
        command = [sys.executable, *options, "-c", code]
        line = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert line.startswith(protocol.MARKER)
        return protocol.parse(line.removeprefix(protocol.MARKER))

    page = (DOCS / "lineage-line.md").read_text("utf-8")
    plain, with_package = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    line = logged(plain, "-I", "-S")  # with no installed package in reach
    assert (line.stream, line.name, line.columns["email"]) == ("contacts", "Contact", "Email")
    assert line == logged(with_package)
