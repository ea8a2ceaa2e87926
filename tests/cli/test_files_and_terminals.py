"""Files, folders and terminals as people have them."""

import gzip
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pytest

from meltano_lineage import protocol
from tests.support.events import pipelines
from tests.support.meltano import ON_TERMINAL
from tests.support.receiver import receiving
from tests.support.recordings import COMMAND, Recording, cli, parse_events

READING = [(), ("--format", "table"), ("list", "--format", "json")]


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-mapper", tmp_path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Recording.copy("v4-mapper", tmp_path_factory.mktemp("clean")).events()


def rewrite(path, change):
    path.write_bytes(change(path.read_text("utf-8")).encode())


def test_files_saved_on_windows(shop, clean):
    rewrite(shop.root / "meltano.yml", lambda text: "# Entrepôt\n" + text.replace("\n", "\n\n"))
    for path in [path for path in shop.root.rglob("*") if path.is_file()]:
        rewrite(path, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n")
    assert shop.events() == clean


def test_anchors_and_merge_keys(shop, clean):
    server = "      host: 127.0.0.1\n      port: 5432\n"
    shared = "annotations:\n  server: &server {host: 127.0.0.1, port: 5432, database: other}\n"
    rewrite(shop.root / "meltano.yml", lambda t: shared + t.replace(server, "      <<: *server\n"))
    assert shop.events() == clean


def test_openlineage_yml_saved_on_windows(shop, clean, tmp_path):
    with receiving() as server:
        text = f"\ufeff# é\n\nbase: &b\n  type: http\ntransport:\n  <<: *b\n  url: {server.url}\n"
        (shop.root / "openlineage.yml").write_bytes(text.replace("\n", "\r\n").encode())
        shop.cli("--publish", env={"HOME": str(tmp_path)})
    assert server.accepted == clean


@pytest.mark.parametrize("hours", [None, 0, 5.5, -8])
def test_times_with_an_offset_or_none(shop, clean, hours):
    def respell(found):
        moment = datetime.fromisoformat(found[0].replace("Z", ""))
        if hours is not None:
            zone = timezone(timedelta(hours=hours))
            moment = moment.replace(tzinfo=timezone.utc).astimezone(zone)
        return moment.isoformat()

    rewrite(shop.log, lambda text: re.sub(r'(?<="timestamp": ")[^"]+', respell, text))
    assert shop.events(env={"TZ": "Asia/Tokyo"}) == clean


@pytest.mark.parametrize("folder", ["my shop", "entrepôt [old] *?", "50% #1 a::b"])
def test_any_letters_in_the_path(tmp_path, clean, folder):
    shop = Recording.copy("v4-mapper", tmp_path / folder)
    assert shop.events("--log-file", "logs/*.jsonl") == clean
    shop.log.rename(f"{shop.log}.1")
    rotated = shop.cli(cwd=shop.root / "logs").stdout
    assert parse_events(rotated.replace("jsonl.1,", "jsonl,")) == clean
    saved = shop.root / "events [1].jsonl.gz"
    saved.write_bytes(gzip.compress(shop.cli().stdout.encode()))
    listed = shop.cli("list").stdout
    assert shop.cli("list", "--load", saved, "--load", "events*").stdout == listed


@pytest.mark.parametrize("env", [{"LC_ALL": "C", "PYTHONUTF8": "0"}, {"PYTHONIOENCODING": "ascii"}])
def test_accents_on_an_ascii_terminal(shop, env):
    for path in (shop.log, *shop.root.rglob("tap.properties.json")):
        rewrite(path, lambda text: text.replace("refunds", "reçus"))
    rewrite(shop.root / "meltano.yml", lambda text: text.replace("refunds", "reçus"))
    terminal = {"env": env, "new_process": True}
    assert "public-reçus" in pipelines(shop.events(**terminal))[0][1]
    assert "re\\xe7us" in shop.cli("--format", "table", **terminal).stdout
    listed = shop.cli("list", "--format", "json", **terminal).stdout
    assert any("reçus" in node["name"] for node in json.loads(listed)["nodes"])
    assert "email_hash" in shop.cli("down", "email", **terminal).stdout


def test_a_lineage_line_survives_an_ascii_stderr():
    line = protocol.StreamDataset(version=1, stream="reçus 😀", namespace="n", name="é")
    stderr = io.TextIOWrapper(io.BytesIO(), "ascii", "backslashreplace")
    protocol.log(line, stderr)
    assert protocol.parse(stderr.buffer.getvalue().decode().removeprefix(protocol.MARKER)) == line


def test_escaped_surrogates_in_the_config(shop):
    rewrite(shop.root / "meltano.yml", lambda t: t.replace("logs_shop_a", r'"\ud83d\ude00 \ud83d"'))
    [(_, streams)] = pipelines(shop.events())
    assert streams["public-orders"]["inputs"][0]["name"] == "😀 \ufffd.public.orders"


def without_writing(project, *arguments):
    """Root may write anywhere, unless it gives that power up."""
    if os.getuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to be refused anything")
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    subprocess.run(["chmod", "-R", "a-w", project.root], check=True)
    try:
        command = [*prefix, *COMMAND, *arguments]
        return subprocess.run(
            command, cwd=project.root, capture_output=True, text=True, check=False, timeout=120
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", project.root], check=True)


@pytest.mark.parametrize("arguments", READING)
def test_a_read_only_project_gives_the_same_answers(shop, arguments):
    done = without_writing(shop, *arguments)
    assert not (shop.root / ".meltano/lineage").exists()
    assert (done.stdout, done.stderr) == (shop.cli(*arguments).stdout, "")


def test_a_read_only_store_gives_its_history_and_what_is_new(shop, clean):
    shop.cli()
    stored = shop.stored_bytes()
    rewrite(shop.log, lambda text: text.replace('"timestamp": "2027', '"timestamp": "2028'))
    assert len(without_writing(shop).stdout.splitlines()) == 2 * len(clean)
    assert shop.stored_bytes() == stored


@pytest.mark.parametrize("options", [(), ("--follow",)])
def test_a_read_only_project_says_why_it_cannot_publish(shop, options):
    with receiving() as server:
        done = without_writing(shop, "--publish", "--url", server.url, *options)
    assert (done.returncode, server.requests) == (1, [])
    assert "lineage.db, which is not writable" in done.stderr


@pytest.mark.parametrize("arguments", [*READING, ("list",), ("check",)])
def test_a_closed_pipe_ends_quietly(shop, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run(
            [*COMMAND, *arguments], cwd=shop.root, stdout=pipe, stderr=subprocess.PIPE, check=False
        )
    assert done.stderr == b""


def test_ctrl_c_ends_quietly_and_loses_nothing(shop, clean):
    def interrupt(_event):
        if len(server.requests) == 3:
            process.send_signal(signal.SIGINT)
            process.wait(60)
        return 201

    with receiving() as server:
        server.answer = interrupt
        process = subprocess.Popen(
            [*COMMAND, "--publish", "--url", server.url],
            cwd=shop.root,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        assert (process.communicate(timeout=60)[1].strip(), process.returncode) == (b"", 130)
        shop.cli("--publish", "--url", server.url)
    assert [request.event for request in server.requests] == clean[:3] + clean[2:]


@pytest.mark.parametrize("name", ["other", "dbt-other"])
def test_a_damaged_lock_file_beside_dbt_stops_no_pipeline(tmp_path, name):
    project = Recording.copy("v4-dbt", tmp_path)
    project.edit(lambda c: c["plugins"].setdefault("utilities", []).append({"name": name}))
    (project.root / "plugins/utilities").mkdir(parents=True, exist_ok=True)
    (project.root / f"plugins/utilities/{name}--x.lock").write_text("<<<<<<< HEAD")
    assert pipelines(project.events())


def test_a_broken_setting_costs_only_its_own_plugin_its_names(shop, clean):
    shop.edit(lambda config: config["plugins"]["loaders"][0]["config"].update(port="CANARY"))
    [(_, streams)], [(_, whole)] = pipelines(shop.events()), pipelines(clean)
    assert streams["public-refunds"]["inputs"] == whole["public-refunds"]["inputs"]
    printed = shop.cli("check", status=1).stdout
    assert "`port` of target-postgres is not a valid integer" in printed
    assert "CANARY" not in printed


@pytest.mark.parametrize("kind", ["utilities", "mappers", "extractors"])
def test_another_plugins_damaged_lock_file_stops_nothing(shop, kind):
    other = {"name": "other", "variant": "x", "mappings": [{"name": "unused", "config": {}}]}
    shop.edit(lambda config: config["plugins"].setdefault(kind, []).append(other))
    (shop.root / "plugins" / kind).mkdir(parents=True)
    (shop.root / "plugins" / kind / "other--x.lock").write_text("<<<<<<< HEAD")
    assert "email_hash" in cli("down", "email", cwd=shop.root).stdout


@pytest.mark.parametrize("columns", [80, 200])
def test_the_summary_breaks_no_name(shop, columns):
    command = [sys.executable, "-c", ON_TERMINAL, *COMMAND]
    variables = os.environ | {"COLUMNS": str(columns), "NO_COLOR": "1", "TERM": "xterm"}
    shown = subprocess.check_output(command, cwd=shop.root, env=variables, stdin=subprocess.DEVNULL)
    text = re.sub(r"\x1b\[[\d;]*m", "", shown.decode())
    assert max(map(len, text.splitlines())) <= columns
    names = {d["name"] for e in shop.events() for d in e["inputs"] + e["outputs"]}
    assert names <= set(text.split())
    assert ("Destination" in text) == (columns == 200)
