"""docs/tutorial.md, followed block by block. `--update-golden` rewrites the output in it."""

import os
import re

import pytest

from tests.support.environment import CHECKOUT
from tests.support.meltano import BIN, MeltanoProject

pytestmark = pytest.mark.meltano

PAGE = CHECKOUT / "docs" / "tutorial.md"


def test_the_tutorial_shows_what_its_commands_print(tmp_path, request):
    project = MeltanoProject(tmp_path)
    variables = {"CLONE": str(CHECKOUT), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}

    def shell(script, check):
        done = project.run("bash", "-ec", script, env=variables, check=check)
        return done.stdout.replace(str(tmp_path), "/home/me/shop")

    def follow(block):
        language, text = block.groups()
        if language == "yaml":
            with (tmp_path / "meltano.yml").open("a") as file:
                file.write(text)
        elif language == "sh":
            shell(text, check=True)
        else:
            commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
            text = "".join(f"$ {command}\n{shell(command, check=False)}" for command in commands)
        return f"```{language}\n{text}```"

    printed = re.sub(r"```(\w+)\n(.*?)```", follow, PAGE.read_text(), flags=re.DOTALL)
    if request.config.getoption("--update-golden"):
        PAGE.write_text(printed)
    assert printed == PAGE.read_text()
