"""Finding and reading a project, and resolving its settings."""

import pickle
import sqlite3
import traceback
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.errors import SetupError
from meltano_lineage.project import Project, Schedule
from meltano_lineage.project.settings import config_file, flatten
from meltano_lineage.project.variables import Variables

LOAD_SCHEMA = "$MELTANO_EXTRACT__LOAD_SCHEMA"
UNLOCKED = """
default_environment: dev
plugins:
  extractors:
  - {name: tap-db, variant: acme, pip_url: acme-tap}
  - {name: tap-child, inherit_from: tap-db}
  - {name: tap-named, inherit_from: tap-db, load_schema: raw_$TEAM}
  loaders:
  - name: target-db
    variant: acme
    config:
      password: CANARY
      path: out/$DAY/$FOLDER
      port: $PORT
      stream_maps: {users: {email: __NULL__}, secret: null}
  - {name: target-custom, namespace: custom, settings: [{name: auth, sensitive: true}]}
environments:
- {name: dev, env: {FOLDER: $REGION/x, TARGET_DB_USER: dev, PASSED: $PASSED}}
- {name: prod}
"""


def test_the_project_is_found_from_below_or_by_variable(make_project, tmp_path, monkeypatch):
    make_project(files={"a/b/file": ""})
    assert Project.find(tmp_path / "a" / "b", {"MELTANO_PROJECT_ROOT": "/"}).root == tmp_path
    monkeypatch.chdir(tmp_path / "a")
    assert Project.find(None, {}).root == tmp_path
    monkeypatch.chdir(tmp_path.parent)
    assert Project.find(None, {"MELTANO_PROJECT_ROOT": str(tmp_path)}).root == tmp_path
    for wrong in (None, tmp_path / "typo"):
        with pytest.raises(SetupError, match=r"no meltano\.yml"):
            Project.find(wrong, {})


def test_includes_add_plugins_jobs_and_schedules(make_project):
    more = """
        plugins:
          files: [{name: dbt}]
          utilities: [{name: dbt}]
        jobs:
        - {name: one, tasks: tap-a target-a}
        - {name: two, tasks: [tap-a  target-a, [dbt:run, dbt:test lineage]]}
        schedules: [{name: daily, interval: '@daily', job: one, env: {N: 1}}]
    """
    project = make_project("include_paths: ['**/*.yml']", {"x/y.yml": more, "x/empty.yml": ""})
    assert project.plugin_types == {"dbt": "utilities"}
    assert project.jobs == {
        "one": [["tap-a", "target-a"]],
        "two": [["tap-a", "target-a"], ["dbt:run", "dbt:test", "lineage"]],
    }
    assert project.schedules == [Schedule("daily", "one", None, None, {"N": "1"}, "@daily")]


def test_identity_is_inherited_but_the_namespace_is_not(make_project):
    lock = {"name": "tap-db", "namespace": "acme", "variant": "acme", "executable": "db"}
    project = make_project(UNLOCKED, {"plugins/extractors/tap-db--acme.lock": lock})
    child = project.plugin("tap-child", "dev")
    assert (child.variant, child.pip_url, child.executable) == ("acme", "acme-tap", "db")
    assert (child.ancestry, child.namespace) == (("tap-child", "tap-db"), "tap_child")
    assert project.plugin("tap-db", "dev").namespace == "acme"
    assert project.plugin("tap-child", "dev") is child
    assert project.plugin("tap-none", "dev") is None


@pytest.mark.parametrize(
    ("extractor", "schema", "unset"),
    [("tap-db", "tap_db", []), ("tap-child", "tap_child", []), ("tap-named", "raw_", ["TEAM"])],
)
def test_the_load_schema_belongs_to_the_pair(make_project, extractor, schema, unset):
    project = make_project(UNLOCKED)
    loader = project.plugin("target-db", "dev", extractor=project.plugin(extractor, "dev"))
    assert loader.setting("schema", default=LOAD_SCHEMA) == schema
    assert loader.unset_variables("schema", default=LOAD_SCHEMA) == unset


def test_without_a_lock_file_variables_and_objects_still_count(make_project):
    environ = {"TARGET_DB_DBNAME": "dwh", "TARGET_DB_FLAT": "false", "TARGET_DB_LIST": "[1]"}
    loader = make_project(UNLOCKED, environ=environ).plugin("target-db", "dev")
    assert loader.setting("database", "dbname") == "dwh"
    assert loader.setting("flat") is False
    assert loader.setting("list") == [1]
    assert loader.setting("port", default=5432) is None
    assert loader.setting("stream_maps") == {"users": {"email": "__NULL__"}, "secret": None}
    assert loader.setting("stream_maps.users.email") == "__NULL__"


def test_a_custom_plugin_gets_only_what_it_declares(make_project):
    project = make_project(UNLOCKED, environ={"CUSTOM_HOST": "ignored"})
    loader = project.plugin("target-custom", "dev", extractor=project.plugin("tap-db", "dev"))
    assert loader.setting("host", default="localhost") is None
    assert loader.setting("schema", default=LOAD_SCHEMA) is None
    assert (loader.is_sensitive("auth.key"), loader.is_sensitive("author")) == (True, False)


def test_unset_variables_are_followed_through_env_blocks(make_project):
    loader = make_project(UNLOCKED).plugin("target-db", "dev")
    assert loader.unset_variables("path") == ["DAY", "REGION"]
    assert loader.unset_variables("password") == []
    assert "CANARY" not in repr(loader)


def test_the_active_environment_does_not_leak_into_another(make_project):
    environ = {"MELTANO_ENVIRONMENT": "dev", "TARGET_DB_USER": "dev", "PASSED": "shell"}
    assert make_project(UNLOCKED, environ=environ).variables("prod")["TARGET_DB_USER"] == "dev"
    project = make_project(UNLOCKED, environ={**environ, "MELTANO_UTILITY_NAME": "lineage"})
    assert project.plugin("target-db", "prod").setting("user") is None
    assert project.plugin("target-db", "dev").setting("user") == "dev"
    assert project.variables("dev")["PASSED"] == "shell"


@pytest.mark.parametrize(
    ("manifest", "environ", "expected"),
    [
        ("", {}, ".meltano/meltano.db"),
        ("", {"MELTANO_SYS_DIR_ROOT": "sys"}, "sys/meltano.db"),
        ("database_uri: sqlite:///$MELTANO_PROJECT_ROOT/a.db?timeout=1", {}, "a.db"),
        ("database_uri: sqlite:///a.db", {"MELTANO_DATABASE_URI": "mssql:///a"}, None),
    ],
)
def test_system_database(make_project, tmp_path, manifest, environ, expected):
    project = make_project(manifest, environ=environ)
    assert project.system_database == (expected and tmp_path / expected)


def test_stored_settings_are_plain_data_and_reading_writes_nothing(make_project, tmp_path):
    project = make_project(UNLOCKED, {".meltano/.keep": ""})
    with closing(sqlite3.connect(project.system_database)) as database, database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("CREATE TABLE plugin_settings (namespace, name, value, enabled)")
        database.executemany(
            "INSERT INTO plugin_settings VALUES ('extractors.tap-db.default', ?, ?, 1)",
            [("host", pickle.dumps("$AS_IS")), ("object", pickle.dumps(range(3)))],
        )
    before = sorted(tmp_path.rglob("*"))
    child = project.plugin("tap-child", "dev")
    assert (child.setting("host"), child.setting("object")) == ("$AS_IS", None)
    assert sorted(tmp_path.rglob("*")) == before


def test_files_saved_on_windows_read_the_same(make_project):
    manifest, dotenv = ("\ufeff" + t.replace("\n", "\r\n") for t in (UNLOCKED, "PORT=1\n\nDAY=2\n"))
    loader = make_project(manifest, {".env": dotenv}).plugin("target-db", "prod")
    assert (loader.setting("port"), loader.setting("path")) == ("1", "out/2/")


def bomb(pattern):
    levels = (f"a{n + 1}: &a{n + 1} " + pattern.replace("*", f"*a{n}") for n in range(40))
    return "\n".join(["a0: &a0 {k: CANARY}", *levels])


BAD_PROJECTS = {
    "syntax": ("env:\n  A: b\n  B: CANARY: x\n", "not valid YAML at line 3"),
    "repeated key": ("env:\n  A: CANARY\n  A: CANARY2\n", "not valid YAML at line 3"),
    "tag": ("env: {A: !CANARY x}", "not valid YAML at line 1"),
    "number": ("env: {A: !!int CANARY}", "not valid YAML"),
    "list": ("- CANARY", "not a YAML mapping"),
    "shape": ("plugins: {loaders: [CANARY]}", "wrong shape"),
    "aliases": (bomb("[*, *]"), "expands to more than"),
    "merges": (bomb("{<<: [*, *]}"), "expands to more than"),
    "own anchor": ("a: &a [*a]", "nested more than"),
    "nesting": ("a:\n " + "- " * 5000 + "x", "nested more than"),
    "include": ("include_paths: [/CANARY]", "pattern that is not valid"),
    "circle": (
        "plugins: {loaders: [{name: t, inherit_from: b}, {name: b, inherit_from: t}]}",
        "inherits in a circle",
    ),
    "kind": (
        "plugins: {loaders: [{name: t, settings: [{name: n, kind: integer, value: CANARY}]}]}",
        "`n` of t is not a valid integer",
    ),
    "dots": (
        "plugins: {loaders: [{name: t, config: {? " + "a." * 2000 + "a : 1}}]}",
        "nested too deeply",
    ),
}


@pytest.mark.parametrize("case", BAD_PROJECTS)
def test_a_bad_project_is_refused_without_quoting_it(make_project, case):
    manifest, reason = BAD_PROJECTS[case]
    with pytest.raises(SetupError, match=reason) as caught:
        make_project(manifest).plugin("t", None).config()
    assert "CANARY" not in "".join(traceback.format_exception(caught.value))


@given(st.text(alphabet="$\\{}Aa_1:- "), st.dictionaries(st.sampled_from("Aa"), st.text("$A")))
def test_expansion_is_meltanos(text, variables):
    from meltano.core.utils import expand_env_vars

    assert Variables(variables).expand([{"k": text}]) == [{"k": expand_env_vars(text, variables)}]


keys = st.text(alphabet="ab_", min_size=1, max_size=2)
values = st.recursive(st.integers(), lambda inner: st.dictionaries(keys, inner), max_leaves=4)


@given(st.dictionaries(keys, values, max_size=3))
def test_nested_and_dotted_keys_are_the_same(config):
    assert config_file(flatten(config)) == config
