"""The manual and the code say the same."""

import re

import msgspec
import pytest
import typer

from meltano_lineage.cli import app
from meltano_lineage.settings import Settings
from tests.support.environment import CHECKOUT
from tests.support.meltano import UTILITY_DEFINITION, read_yaml

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
REFERENCE = (CHECKOUT / "docs" / "settings.md").read_text()


def commands(command=None, name=""):
    command = command or typer.main.get_command(app)
    yield name.strip(), command
    for child_name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {child_name}")


def first_cells(heading):
    table = REFERENCE.partition(f"| {heading} |")[2].partition("\n\n")[0]
    return " ".join(row.split(" | ")[0] for row in table.splitlines()[2:])


def test_every_command_is_listed_and_has_help():
    listed = set(re.findall(r"`([a-z]+(?: [a-z-]+)?)", first_cells("Command")))
    assert listed == {name for name, command in commands() if not hasattr(command, "commands")}
    assert all(command.help for _, command in commands())
    assert all(
        f"`lineage:{name}`" in REFERENCE for name in read_yaml(UTILITY_DEFINITION)["commands"]
    )


def test_every_option_is_listed_and_has_help():
    options = [p for _, command in commands() for p in command.params if p.opts[0].startswith("-")]
    assert set(re.findall(r"`(-[\w-]+)", first_cells("Option"))) == {
        o for p in options for o in p.opts
    }
    assert all(option.help for option in options)


def test_every_setting_and_key_is_listed():
    assert set(re.findall(r"`(\w+)`", first_cells("Setting"))) == set(Settings.__struct_fields__)
    manual = "".join(page.read_text() for page in PAGES)
    for shape in msgspec.json.schema(Settings)["$defs"].values():
        assert [
            key for key in shape["properties"] if not re.search(rf"`{key}`|\b{key}:", manual)
        ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


def test_the_architecture_lists_every_part():
    page = (CHECKOUT / "docs" / "architecture.md").read_text()
    table = page.partition("| Job |")[2].partition("\n\n")[0]
    package = CHECKOUT / "meltano_lineage"
    parts = {file.stem for file in package.glob("[a-z]*.py")}
    parts |= {f"{file.parent.name}/" for file in package.glob("*/__init__.py")}
    assert set(re.findall(r"`([\w/]+)`", table)) >= parts
