"""Retake docs/report.png from the demo project, once `scripts/demo.py` has run:

.venv/bin/python -m tests.report.picture [COLUMN]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from meltano_lineage.graph import Graph, find
from meltano_lineage.report import render
from tests.support.browser import new_page, running_chromium
from tests.support.environment import CHECKOUT
from tests.support.recordings import cli


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "column", nargs="?", default="raw.customers.email_hash", help="the one to trace"
    )
    parser.add_argument("--project-dir", type=Path, default=CHECKOUT)
    parser.add_argument("--load", type=Path, help="an event file, in place of the project")
    parser.add_argument("--height", type=int, default=640)
    arguments = parser.parse_args()
    root = arguments.project_dir.resolve()
    events = arguments.load.read_text() if arguments.load else cli(cwd=root).stdout

    with TemporaryDirectory() as folder, running_chromium() as chromium:
        saved, report = Path(folder, "events.json"), Path(folder, "lineage.html")
        saved.write_text(events.replace(str(root), "/demo"))
        graph = Graph.load(saved)
        report.write_bytes(render(graph).encode())
        node = find(graph, arguments.column)
        place = {"namespace": node.namespace, "dataset": node.name, "column": node.field}
        window = {"width": 1600, "height": arguments.height}
        page = new_page(chromium, viewport=window, device_scale_factor=1.25)
        page.goto(f"{report.as_uri()}#{urlencode({k: v for k, v in place.items() if v})}")
        page.evaluate("document.activeElement.blur()")
        page.screenshot(path=CHECKOUT / "docs" / "report.png")


if __name__ == "__main__":
    main()
