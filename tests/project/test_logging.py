"""Finding the JSON log, and adding one."""

import subprocess

import pytest

from meltano_lineage.errors import SetupError
from meltano_lineage.project.initialize import initialize_logging
from meltano_lineage.project.logging_config import find_logs
from meltano_lineage.project.recorder_folder import named_folders
from meltano_lineage.project.routing import Routing
from tests.support.environment import CHECKOUT
from tests.support.meltano import INSTALLED_RECORDER
from tests.support.recordings import Recording

GOOD = """\
# Ours.
version: 1
disable_existing_loggers: false
formatters:
  json:
    (): meltano.core.logging.json_formatter
handlers:
  console:
    class: logging.StreamHandler  # For people.
  file:
    class: logging.FileHandler
    formatter: json
    filename: logs/a.log
root:
  level: INFO
  handlers: [console, file]
"""
FILE = "    formatter: json\n"
FAULTS = {
    "writes text": GOOD.replace("json_formatter", "key_value_formatter"),
    "not Meltano's JSON": GOOD.replace("_formatter\n", "_formatter\n    preset: cloud\n"),
    "attached to none": GOOD.replace("[console, file]", "[console]"),
    "mode: w": GOOD.replace(FILE, f"{FILE}    mode: w\n"),
    "has the level ERROR": GOOD.replace(FILE, f"{FILE}    level: ERROR\n"),
    "root logger in logging.yaml is WARNING": GOOD.replace("  level: INFO\n", ""),
    "`meltano` in logging.yaml is 40": GOOD + "loggers:\n  meltano: {level: 40}\n",
    "do not reach": GOOD + "loggers:\n  meltano.plugin: {propagate: no}\n",
    "disables existing": GOOD.replace("disable_existing_loggers: false\n", ""),
    "is missing": GOOD.replace("logs/a.log", "deep/er/a.log"),
}
UTILITY = """
plugins:
  utilities:
  - {name: lineage, namespace: lineage, pip_url: ., executable: meltano-lineage}
"""
FIRST_RELEASE = (CHECKOUT / "tests" / "project" / "logging-0.1.0.yaml").read_text()


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("manifest", "name", "environ"),
    [
        ("", "logging.yaml", {}),
        ("", "logging.yml", {}),
        ("cli: {log_config: conf/log.yml}", "conf/log.yaml", {}),
        ("cli.log_config: other.yml", "log.yml", {"MELTANO_CLI_LOG_CONFIG": "log.yml"}),
    ],
)
def test_the_config_is_found_as_meltano_finds_it(make_project, tmp_path, manifest, name, environ):
    setup = find_logs(make_project(manifest, {name: GOOD, "logs/.keep": ""}, environ))
    assert (setup.files, setup.problems, setup.console) == ([tmp_path / "logs/a.log"], [], True)


@pytest.mark.parametrize(
    ("folder", "fix"),
    [("site-packages/dagster_meltano", "MELTANO_CLI_LOG_CONFIG"), ("etc", "initialize")],
)
def test_a_config_from_elsewhere_is_named_in_full(make_project, tmp_path_factory, folder, fix):
    other = tmp_path_factory.mktemp("other") / folder / "logging.yaml"
    other.parent.mkdir(parents=True)
    other.write_text(FAULTS["attached to none"])
    files = {"logging.yaml": GOOD, "logs/.keep": ""}
    (problem,) = find_logs(make_project("", files, {"MELTANO_CLI_LOG_CONFIG": str(other)})).problems
    assert str(other) in problem.reason
    assert fix in problem.fix


def test_of_two_handlers_with_the_same_lines_the_better_is_read(make_project, tmp_path):
    errors = "  errors: {class: logging.FileHandler, formatter: json, filename: e, level: ERROR}\n"
    config = GOOD.replace("  file:\n", f"{errors}  file:\n").replace("[console,", "[errors,")
    setup = find_logs(make_project(files={"logging.yaml": config, "logs/.keep": ""}))
    assert (setup.files, setup.problems, setup.console) == ([tmp_path / "logs/a.log"], [], False)


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_is_named_and_initialize_closes_it(make_project, tmp_path, reason):
    project = make_project(files={"logging.yaml": FAULTS[reason], "logs/.keep": ""})
    (problem,) = find_logs(project).problems
    assert reason in problem.reason

    assert initialize_logging(project)
    setup = find_logs(project)
    assert (len(setup.files), setup.problems) == (1, [])
    text = (tmp_path / "logging.yaml").read_text()
    assert all(comment in text for comment in ("# Ours.", "# For people."))
    before = contents(tmp_path)
    assert initialize_logging(project) == []
    assert contents(tmp_path) == before


@pytest.mark.parametrize("files", [{}, {"logging.yaml": "# Nothing yet."}])
def test_a_new_config_keeps_the_console_level(make_project, tmp_path, files):
    project = make_project("cli: {log_level: warning}", files)
    assert "no JSON log" in find_logs(project).problems[0].reason
    initialize_logging(project)
    assert find_logs(project).files == [tmp_path / "logs/meltano.jsonl"]
    assert Routing.read(tmp_path / "logging.yaml").handlers["console"].level == "WARNING"
    assert initialize_logging(project) == []


def test_a_logger_silenced_on_purpose_is_left_to_the_user(make_project, tmp_path):
    config = GOOD + "loggers:\n  meltano.plugin.stderr: {level: ERROR}\n"
    assert "Left to do" in initialize_logging(make_project(files={"logging.yaml": config}))[-1]
    assert (tmp_path / "logging.yaml").read_text().startswith(config)


def test_line_endings_are_kept(make_project, tmp_path):
    initialize_logging(
        make_project(files={"logging.yaml": FAULTS["writes text"].replace("\n", "\r\n")})
    )
    saved = (tmp_path / "logging.yaml").read_bytes()
    assert b"lineage" in saved
    assert saved.count(b"\n") == saved.count(b"\r\n")


def test_a_config_outside_the_project_is_not_written(make_project, tmp_path):
    with pytest.raises(SetupError, match="outside the project"):
        initialize_logging(make_project("cli: {log_config: ../elsewhere.yaml}"))
    assert not (tmp_path.parent / "elsewhere.yaml").exists()


@pytest.mark.parametrize("ignored", ["", "logs", "/logs/", "**/logs/\r\n", "logs/*", ".*"])
def test_git_gets_the_folder_and_not_the_logs(make_project, tmp_path, ignored):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, text=True).split()

    project = make_project(files={".gitignore": ignored})
    git("init", "--quiet")
    initialize_logging(project)
    for name in ("meltano.jsonl", "meltano.jsonl.1.gz"):
        (tmp_path / "logs" / name).touch()
    assert git("ls-files", "--others", "--exclude-standard", "logs") == ["logs/.gitignore"]
    assert initialize_logging(project) == []


@pytest.mark.parametrize(
    ("option", "reasons"), [("preset: google-cloud-logging", []), ("utc: false", ["local times"])]
)
def test_options_of_the_formatter(make_project, tmp_path, option, reasons):
    config = GOOD.replace("_formatter\n", f"_formatter\n    {option}\n")
    setup = find_logs(make_project(files={"logging.yaml": config, "logs/.keep": ""}))
    assert setup.files == [tmp_path / "logs/a.log"]
    assert all(reason in gap.reason for reason, gap in zip(reasons, setup.problems, strict=True))


def test_the_recorder_is_added_and_the_users_text_stays(make_project, tmp_path):
    project = make_project(UTILITY, {"logging.yaml": GOOD, "logs/.keep": ""})
    [gap] = find_logs(project).recorder
    assert "does not load the recorder" in gap.reason

    assert "meltano install" in initialize_logging(project)[-1]
    assert (tmp_path / "logging.yaml").read_text().startswith(GOOD)
    ours, demo = (Routing.read(root / "logging.yaml") for root in (tmp_path, CHECKOUT))
    assert named_folders(ours) == named_folders(demo)
    (tmp_path / INSTALLED_RECORDER).mkdir(parents=True)
    (tmp_path / INSTALLED_RECORDER / "meltano-lineage.pth").touch()
    assert (find_logs(project).recorder, initialize_logging(project)) == ([], [])


def test_another_system_folder_is_added_and_stays(make_project, tmp_path):
    initialize_logging(make_project(UTILITY))
    moved = INSTALLED_RECORDER.replace(".meltano", "state")
    files = {f"{moved}/meltano-lineage.pth": ""}
    project = make_project(UTILITY, files, {"MELTANO_SYS_DIR_ROOT": str(tmp_path / "state")})
    assert "initialize" in find_logs(project).recorder[0].fix

    initialize_logging(project)
    initialize_logging(make_project(UTILITY))
    assert find_logs(project).recorder == []


def test_a_config_in_a_subfolder_loads_nothing_from_above_the_project(make_project, tmp_path):
    initialize_logging(
        make_project(f"{UTILITY}cli: {{log_config: conf/log.yaml}}", {"conf/log.yaml": ""})
    )
    assert named_folders(Routing.read(tmp_path / "conf/log.yaml")) == [INSTALLED_RECORDER]


@pytest.mark.parametrize(
    ("edit", "formatter"),
    [
        (("", ""), "meltano_default"),
        (
            ("level: INFO\n    formatter: console", "level: ERROR\n    formatter: console"),
            "console",
        ),
        (("console_log_formatter", "console_log_formatter\n    colors: true"), "console"),
    ],
)
def test_what_the_first_release_wrote_is_upgraded(make_project, tmp_path, edit, formatter):
    project = make_project(UTILITY, {"logging.yaml": f"# Ours.\n{FIRST_RELEASE.replace(*edit)}"})
    initialize_logging(project)

    routing, text = Routing.read(tmp_path / "logging.yaml"), (tmp_path / "logging.yaml").read_text()
    assert (routing.handlers["lineage"].ours, routing.handlers["console"].formatter) == (
        True,
        formatter,
    )
    assert INSTALLED_RECORDER in named_folders(routing)
    assert ("# Ours." in text, "logrotate" in text) == (True, False)
    before = contents(tmp_path)
    initialize_logging(project)
    assert contents(tmp_path) == before


def test_at_debug_our_log_gets_nothing_without_the_recorder(make_project, tmp_path):
    project = make_project(files={"logging.yaml": FAULTS["writes text"].replace("INFO", "DEBUG")})
    initialize_logging(project)
    assert Routing.read(tmp_path / "logging.yaml").handlers["lineage"].level == "CRITICAL"
    assert find_logs(project).problems == []


def test_only_check_says_that_the_recorder_is_not_loaded(tmp_path):
    shop, said = Recording.copy("v4-mapper", tmp_path), "does not load the recorder"
    strict = {"env": {"LINEAGE_ASSUME_UNCHANGED": "false"}}

    assert said in shop.cli("check", status=1, **strict).stdout.partition("Set-up")[2]
    assert said in shop.cli("check").stdout.partition("Advice")[2]
    assert said not in shop.cli("check", "--log-file", shop.log).stdout
    assert said not in shop.cli(**strict).stderr
