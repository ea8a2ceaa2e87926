"""`initialize` adds the utility, and changes nothing else in the user's files."""

import json
import os
import sys
from textwrap import dedent

import pytest

from meltano_lineage.errors import SetupError
from meltano_lineage.project import initialize as steps
from meltano_lineage.project.documents import read_yaml
from meltano_lineage.project.initialize import initialize
from meltano_lineage.project.logging_config import find_logs
from meltano_lineage.project.origin import is_temporary, pip_url
from tests.support.meltano import INSTALLED_RECORDER, UTILITY_DEFINITION

DEFINITION = read_yaml(UTILITY_DEFINITION)
LOCK = "plugins/utilities/meltano-lineage--meltano-lineage.lock"
ENTRY = {
    "name": "lineage",
    "inherit_from": "meltano-lineage",
    "variant": "meltano-lineage",
    "pip_url": "/src",
}
FLOW = (
    '{name: "lineage", inherit_from: "meltano-lineage", variant: "meltano-lineage", '
    'pip_url: "/src"}'
)


def block(indent):
    lines = (f"{'-' if key == 'name' else ' '} {key}: {value}\n" for key, value in ENTRY.items())
    return "".join(" " * indent + line for line in lines)


ALL = f"plugins:\n  utilities:\n{block(2)}"
# The text before, with « and » around what goes and ‸ for each piece that comes, and those pieces.
LAYOUTS = {
    "empty": ("‸", ALL),
    "only comments": ("# mine‸", f"\n{ALL}"),
    "only a start": ("---\n‸", ALL),
    "no plugins": ("a:   'b'  # c\n‸\n# end\n", ALL),
    "no last newline": ("a: b‸", f"\n{ALL}"),
    "an end marker": ("---\na: b\n‸...\n", ALL),
    "empty plugins": ("plugins:  # none\n‸\n# jobs\njobs: []\n", f"  utilities:\n{block(2)}"),
    "empty plugins last": ("plugins:‸", f"\n  utilities:\n{block(2)}"),
    "null plugins": ("plugins:« ~» # none\n‸", f"  utilities:\n{block(2)}"),
    "plugins {}": ("plugins:« {}»\n‸a: b\n", f"  utilities:\n{block(2)}"),
    "empty utilities": ("plugins:\n  utilities:\n‸  # soon\n  loaders:\n", block(2)),
    "utilities []": ("plugins:\n  utilities:« []»  # c\n‸", block(2)),
    "[] below a comment": ("plugins:\n  utilities: # c«\n    []»\n‸", block(2)),
    "after no value": ("plugins:\n  loaders:\n‸\n# c\njobs:\n", f"  utilities:\n{block(2)}"),
    "wide indents": (
        "plugins:\n    loaders:\n        -   name: t\n‸",
        f"    utilities:\n{block(8)}",
    ),
    "another utility": (
        "plugins:\n  utilities:\n    - name: u # c\n‸\n  # d\n  files:\n",
        block(4),
    ),
    "after a block text": (
        "plugins:\n  utilities:\n  - name: u\n    description: |+\n      a\n\n‸jobs:\n",
        block(2),
    ),
    "after a folded text": (
        "plugins:\n  utilities:\n  - name: u\n    description: >-\n      é😀\n‸jobs:\n",
        block(2),
    ),
    "a flow list": ("plugins:\n  utilities: [{name: u}‸, # c\n  ]\n", f", {FLOW}"),
    "a flow mapping": ("plugins: {loaders: []‸}\n", f", utilities: [{FLOW}]"),
    "empty in flow": ("plugins: {utilities: «[]»‸, files: []}\n", f"[{FLOW}]"),
    "JSON": ('{"a": 1‸}', f", plugins: {{utilities: [{FLOW}]}}"),
    "only {}": ("{‸}", f"plugins: {{utilities: [{FLOW}]}}"),
    "after an alias": (
        "x: &c {a: 1}\nplugins:\n  utilities: &u\n  - name: u\n    config: *c\n‸jobs:\n",
        block(2),
    ),
    "an alias": ("x: &u\n- name: u\n‸plugins:\n  utilities: *u\n", block(0)),
    "an alias of nothing": ("plugins:\n  files: &none []\n  utilities:« *none»\n‸", block(2)),
    "merged": ("x: &p\n  utilities:\n  - name: u\n‸plugins:\n  <<: *p\n", block(2)),
    "quoted keys": ("\"plugins\" :\n  'utilities' :\n‸", block(2)),
}


@pytest.fixture(autouse=True)
def source(monkeypatch):
    monkeypatch.setattr(steps, "own_pip_url", lambda root: "/src")


def set_up(project):
    return list(initialize(project.reloaded(), install=False))


def files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".meltano" not in path.parts)
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["", "crlf"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_entry_is_added(make_project, tmp_path, layout, start, newline):
    text, added = LAYOUTS[layout]
    newline = newline if "\n" in text else "\n"
    before = text.translate(dict.fromkeys(map(ord, "«»‸")))
    after = (text.partition("«")[0] + text.partition("»")[2]).replace("‸", added)
    project = make_project()
    (tmp_path / "meltano.yml").write_bytes((start + before.replace("\n", newline)).encode())

    set_up(project)

    assert (tmp_path / "meltano.yml").read_bytes().decode() == start + after.replace("\n", newline)


def test_the_utility_is_whole_and_a_repeat_changes_nothing(make_project, tmp_path):
    set_up(project := make_project())
    written = files(tmp_path)

    utility = project.reloaded().plugin("lineage", None)
    assert (utility.executable, utility.setting("retention_days")) == ("meltano-lineage", 90)
    assert f"sitedir: {INSTALLED_RECORDER}\n" in (tmp_path / "logging.yaml").read_text()
    assert find_logs(project.reloaded()).recorder == []
    assert set_up(project) == ["Left to do: the utility is not installed. Run `meltano install`."]
    assert files(tmp_path) == written


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("plugins:\n  files: &all\n  - name: u\n  utilities: *all\n", "without changing"),
        ("plugins: {extractors: [{name: lineage}]}", "extractors is named `lineage`"),
    ],
)
def test_what_cannot_take_the_utility_is_left_alone(make_project, tmp_path, manifest, message):
    project = make_project(manifest)
    written = files(tmp_path)

    with pytest.raises(SetupError, match=message):
        set_up(project)
    assert files(tmp_path) == written


def test_a_utility_in_an_included_file_is_not_added_again(make_project, tmp_path):
    utility = "plugins: {utilities: [{name: l, namespace: l, executable: meltano-lineage}]}"
    project = make_project("include_paths: [more.yml]", {"more.yml": utility})
    written = files(tmp_path)

    set_up(project)

    assert written.items() <= files(tmp_path).items()
    assert not (tmp_path / "plugins").exists()


@pytest.mark.parametrize("old", [None, '{"name": "meltano-lineage"}'])
def test_an_old_or_missing_lock_file_is_written_anew(make_project, tmp_path, old):
    set_up(make_project(ALL.replace("/src", "/mine"), {LOCK: old} if old else {}))

    assert json.loads((tmp_path / LOCK).read_text())["commands"] == DEFINITION["commands"]
    assert (tmp_path / "meltano.yml").read_text() == ALL.replace("/src", "/mine")


def test_a_copied_definition_gains_what_is_new_and_keeps_edits(make_project, tmp_path):
    old = """\
        plugins:
          utilities:
          - name: lineage
            namespace: lineage
            variant: meltano-lineage
            executable: meltano-lineage
            settings:
            - {name: timeout, kind: integer, value: 99}  # slow server
            commands:
              publish: --publish  # strict
        """
    project = make_project("include_paths: [more.yml]", {"more.yml": old})

    assert "added initialize, check" in "".join(set_up(project))

    [entry] = read_yaml(tmp_path / "more.yml")["plugins"]["utilities"]
    assert entry["commands"] == DEFINITION["commands"] | {"publish": "--publish"}
    assert entry["settings"][1:] == [s for s in DEFINITION["settings"] if s["name"] != "timeout"]
    assert {*dedent(old).splitlines()} < {*(tmp_path / "more.yml").read_text().splitlines()}
    assert set_up(project) == []


@pytest.mark.parametrize(
    ("url", "details", "expected"),
    [
        ("file:///src/lineage", {"dir_info": {}}, "/src/lineage"),
        ("file:///src", {"dir_info": {"editable": True}}, "-e /src"),
        ("file:///my%20%24src/a.whl", {"archive_info": {}}, "file:///my%20%24src/a.whl"),
        ("file:///shop/vendor/l", {"dir_info": {}}, "${MELTANO_PROJECT_ROOT}/vendor/l"),
        ("https://u:CANARY@host/a.whl?sig=CANARY", {"archive_info": {}}, "https://host/a.whl"),
        ("file:///a@b/l", {"vcs_info": {"vcs": "git"}}, "git+file:///a@b/l"),
        ("https://CANARY@host/l", {"vcs_info": {"vcs": "git"}}, "git+https://host/l"),
        ("https://u:CAN/A@RY@host/l", {"vcs_info": {"vcs": "git"}}, "git+https://host/l"),
        ("https://${TOKEN}@host/l", {"vcs_info": {"vcs": "git"}}, "git+https://${TOKEN}@host/l"),
        ("ssh://git:CANARY@host/l", {"vcs_info": {"vcs": "git"}}, "git+ssh://git@host/l"),
        (
            "ssh://git@host/l",
            {"vcs_info": {"vcs": "git", "requested_revision": "v1"}, "subdirectory": "a"},
            "git+ssh://git@host/l@v1#subdirectory=a",
        ),
    ],
)
def test_the_source_becomes_a_pip_url_without_credentials(tmp_path, url, details, expected):
    assert pip_url({"url": url, **details}, tmp_path / "/shop") == expected


def test_an_unknown_source_is_asked_for(make_project, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "own_pip_url", lambda root: None)
    project = make_project()
    with monkeypatch.context() as uvx:
        (tmp_path / "CACHEDIR.TAG").touch()
        uvx.setattr(sys, "prefix", str(tmp_path / "archive" / "1"))
        assert is_temporary()
        with pytest.raises(SetupError, match="MELTANO_LINEAGE_SOURCE"):
            set_up(project)
        with pytest.raises(SetupError, match="temporary copy"):
            steps.initialize_logging(project)
        assert not (tmp_path / "logging.yaml").exists()

    assert "MELTANO_LINEAGE_SOURCE" in set_up(project)[-1]
    assert find_logs(project).files

    set_up(project := make_project(files={".env": "MELTANO_LINEAGE_SOURCE=/src"}))
    assert project.reloaded().plugin("lineage", None).pip_url == DEFINITION["pip_url"]


def test_runs_are_recorded_where_meltano_cannot_install(make_project, tmp_path, monkeypatch):
    project = make_project(files={"bin/meltano": "#!/bin/sh\nexit 1\n"})
    (tmp_path / "bin/meltano").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    with pytest.raises(SetupError, match="could not install"):
        list(initialize(project))

    assert find_logs(project.reloaded()).recorder == []


@pytest.mark.parametrize(
    ("source", "is_told"),
    [
        ("/src", True),
        ("-e /src", True),
        ("file:///my%20src", True),
        ("${MELTANO_PROJECT_ROOT}/vendor", False),
        ("git+ssh://git@localhost/lineage@main", False),
    ],
)
def test_it_says_when_no_other_machine_has_the_source(make_project, monkeypatch, source, is_told):
    monkeypatch.setattr(steps, "own_pip_url", lambda root: source)
    assert ("Only this machine" in "".join(set_up(make_project()))) == is_told
