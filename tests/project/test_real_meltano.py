"""The resolver and `initialize`, against what real Meltano does."""

import json

import pytest

from meltano_lineage.project import Project
from meltano_lineage.project.catalogs import find_catalog
from meltano_lineage.project.initialize import initialize_logging
from meltano_lineage.project.logging_config import find_logs
from tests.support.meltano import MeltanoProject, script

pytestmark = pytest.mark.meltano

MANIFEST = r"""
default_environment: dev
include_paths: [./more/**/*.yml]
env: {TOP: top, BEATS_SHELL: top, NESTED: "${SHELL_ONLY}"}
plugins:
  extractors:
  - name: tap-db
    variant: acme
    env: {OWN: own, TAP_DB_FROM_BLOCK: block}
    config:
      dbname: by-alias
      port: "6543"
      from_shell: loses
      from_dotenv: loses
      account: lower
      yaml_12: no
      since: 2024-01-02
      expanded: $TOP ${lower} $lower \$TOP ${X:-y} [$UNSET] $OWN $STAGE $BEATS_SHELL $NESTED $BUILT
      dotenv_in_block: x$VIA_BLOCK
      nothing: $UNSET
      files: [{path: $MELTANO_PROJECT_ROOT/a.csv, keys: [id], empty: null}]
      ssl.mode: require
      ssl: {ca: ca.pem}
      escaped\.dot: 1
      stream_maps:
        users: {email: null, name: __NULL__, __alias__: people}
        secret: null
        orders.total: amount
        empty: {}
environments:
- name: dev
  env: {STAGE: dev, ONLY_DEV: leak, TAP_DB_USER: dev-user}
- name: prod
  env: {STAGE: "prod-${SHELL_ONLY}", VIA_BLOCK: $IN_DOTENV}
  config:
    plugins:
      extractors:
      - name: tap-db
        config:
          host: prod.internal$ONLY_DEV
          only_here: 1
          stream_maps: {users: {id: str(id)}}
      - name: tap-child
        env: {OWN: child}
        config: {ssl: {mode: verify}}
"""
CHILDREN = """
plugins:
  extractors:
  - {name: tap-child, inherit_from: tap-db, config: {port: 1, stream_maps: {more: {a: b}}}}
  - {name: tap-grandchild, inherit_from: tap-child}
  - {name: tap-fresh, inherit_from: tap-db, variant: acme}
"""
LOCK = {
    "plugin_type": "extractors",
    "name": "tap-db",
    "namespace": "acme_db",
    "variant": "acme",
    "settings": [
        {"name": "host", "value": "localhost"},
        {"name": "port", "kind": "integer"},
        {"name": "database", "aliases": ["dbname"]},
        {"name": "account", "value_processor": "upcase_string"},
        {"name": "label", "value": "$MELTANO_EXTRACTOR_NAMESPACE"},
        {"name": "flag", "kind": "boolean"},
        {"name": "schemas", "kind": "array"},
        {"name": "stream_maps", "kind": "object"},
        {"name": "user"},
        {"name": "from_block"},
        {"name": "stored"},
    ],
}
SHELL = {
    "TAP_DB_FROM_SHELL": "$TOP",
    "ACME_DB_FLAG": "Yes",
    "TAP_CHILD_SCHEMAS": '["a", "b"]',
    "TAP_DB_UNDECLARED": "ignored",
    "SHELL_ONLY": "shell",
    "BEATS_SHELL": "shell",
    "lower": "low",
}
DOTENV = "TAP_DB_FROM_DOTENV='a b'\nTAP_DB_FROM_SHELL=loses\nIN_DOTENV=d\nBUILT=${IN_DOTENV}$ONLY${ONLY_DEV}\n"  # noqa: E501
FILES = {
    "more/deep/children.yml": CHILDREN,
    "plugins/extractors/tap-db--acme.lock": LOCK,
    ".env": DOTENV,
}


def printed(meltano, plugin, environment):
    arguments = (f"--environment={environment}", "config", "print", plugin)
    return json.loads(meltano.meltano(*arguments, env=SHELL).stdout)


def test_settings_are_those_that_meltano_prints(make_project):
    meltano = MeltanoProject(make_project(MANIFEST, FILES).root)
    meltano.meltano("config", "set", "tap-db", "stored", "in-db", "--store=db")
    project = Project.find(meltano.root, SHELL)
    cases = [
        ("tap-db", "dev"),
        ("tap-db", "prod"),
        ("tap-grandchild", "prod"),
        ("tap-fresh", "dev"),
    ]
    for name, environment in cases:
        plugin, expected = project.plugin(name, environment), printed(meltano, name, environment)
        assert plugin.config() == expected
        assert {key: plugin.setting(key.replace(".", r"\.")) for key in expected} == expected
    assert project.plugin("tap-child", "dev").setting("stored") == "in-db"


def test_a_utility_in_one_environment_resolves_another(make_project, tmp_path):
    utility = script(tmp_path, "lineage", "print(json.dumps(dict(os.environ)))")
    make_project(MANIFEST, {**FILES, "more/utility.yml": {"plugins": {"utilities": [utility]}}})
    meltano = MeltanoProject(tmp_path)
    environ = json.loads(meltano.meltano("invoke", "lineage", env=SHELL).stdout)
    project = Project.find(None, environ)

    assert environ["ONLY_DEV"] == "leak"
    assert project.variables("dev").items() <= environ.items()
    for environment in ("dev", "prod"):
        expected = printed(meltano, "tap-db", environment)
        assert project.plugin("tap-db", environment).config() == expected


COLUMNS = {"id": {}, "name": {}, "email": {}, "home": {"properties": {"city": {}, "zip": {}}}}
CATALOG = {
    "streams": [
        {
            "tap_stream_id": name,
            "schema": {"properties": COLUMNS},
            "metadata": [
                {"breadcrumb": crumb, "metadata": {"inclusion": "available"}}
                for crumb in ([], *(["properties", column] for column in COLUMNS))
            ],
        }
        for name in ("users", "orders", "a.b", "audit", "other")
    ]
}
KEEP_CONFIG = """
config = sys.argv[sys.argv.index('--config') + 1]
open(sys.argv[0] + '.json', 'w').write(open(config).read())
sys.stdin.read()
"""


def test_a_pipeline_gets_what_we_resolve_and_is_logged_after_initialize(make_project, tmp_path):
    tap = script(tmp_path, "tap-a", f"if '--discover' in sys.argv: print(json.dumps({CATALOG}))")
    tap |= {"capabilities": ["discover", "catalog"], "config": {"region": "eu"}}
    child = {"name": "tap-b", "inherit_from": "tap-a"}
    selection = {
        "name": "tap-b",
        "select": ["!users.email", "users.*", "orders.home.city", r"a\.b.id", "audit", "other"],
        "select_filter": ["!other"],
        "metadata": {"audit": {"name": {"selected": False}}},
    }
    schema = "${MELTANO_EXTRACT__LOAD_SCHEMA}_${MELTANO_EXTRACT_REGION}_${TAP_A_REGION}_$STAGE"
    target = script(tmp_path, "target-a", KEEP_CONFIG) | {"config": {"schema": schema}}
    maps = {"stream_maps": {"a.b": {"z": None, "a": "'$STAGE $MELTANO_ENVIRONMENT'"}}}
    mapper = script(tmp_path, "mapper-a", KEEP_CONFIG) | {
        "settings": [{"name": "level", "value": "column"}],
        "config": {"dropped": 1},
        "mappings": [{"name": "hide", "config": maps}],
    }
    utility = script(tmp_path, "lineage", "print('a message', file=sys.stderr)")
    dev = {"name": "dev", "env": {"STAGE": "d"}, "config": {"plugins": {"extractors": [selection]}}}
    plugins = {"extractors": [tap, child], "loaders": [target], "mappers": [mapper]}
    project = make_project(
        {
            "default_environment": "dev",
            "environments": [dev, {"name": "prod"}],
            "plugins": {**plugins, "utilities": [utility]},
        }
    )
    meltano = MeltanoProject(tmp_path)
    initialize_logging(project)

    meltano.meltano("run", "--no-install", "tap-b", "hide", "target-a")
    extractor = project.plugin("tap-b", "dev")
    loader = project.plugin("target-a", "dev", extractor=extractor)
    assert loader.config() == json.loads((tmp_path / "target-a.json").read_text())
    assert loader.setting("schema") == "tap_b_eu_eu_d"
    assert project.mappings("dev")[0].config == json.loads((tmp_path / "mapper-a.json").read_text())

    # Meltano's marks, read by a project whose rules are the same everywhere, are the truth.
    as_marked = tmp_path / "marked"
    as_marked.mkdir()
    (as_marked / "meltano.yml").write_text(json.dumps({"plugins": {"extractors": [child]}}))
    plain = Project(as_marked, {"MELTANO_SYS_DIR_ROOT": str(project.system_directory)})
    expected = find_catalog(plain, plain.plugin("tap-b", None)).read()
    assert set(expected["users"].unselected) == {"email"}
    meltano.meltano("--environment=prod", "run", "--no-install", "tap-b", "target-a")
    assert find_catalog(plain, plain.plugin("tap-b", None)).read() != expected
    assert find_catalog(project, extractor).read() == expected

    (log,) = find_logs(project).files
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["success"] for line in lines if "success" in line] == [True, True]
    shown = meltano.meltano("invoke", "--no-install", "lineage").stderr
    assert "a message" in shown
    assert "logging configuration" not in shown


def test_initialize_leaves_a_quiet_console_quiet(make_project, tmp_path):
    tap = script(tmp_path, "tap-a", "print('from the tap', file=sys.stderr)")
    target = script(tmp_path, "target-a", "sys.stdin.read()")
    config = """
        version: 1
        handlers:
          console: {class: logging.StreamHandler}
        root: {level: WARNING, handlers: [console]}
    """
    manifest = {
        "default_environment": "dev",
        "environments": [{"name": "dev"}],
        "plugins": {"extractors": [tap], "loaders": [target]},
    }
    project = make_project(manifest, {"logging.yml": config})
    initialize_logging(project)
    result = MeltanoProject(tmp_path).meltano("run", "--no-install", "tap-a", "target-a")

    assert "from the tap" not in result.stderr
    log = (tmp_path / "logs" / "meltano.jsonl").read_text()
    for line in ("from the tap", "Block run completed", "Run completed", "'dev' is active"):
        assert line in log
