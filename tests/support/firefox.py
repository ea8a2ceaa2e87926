"""The Firefox on PATH, driven over WebDriver BiDi. Playwright needs a build of its own."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support.browser import WINDOW
from tests.support.environment import require

_LISTENING = "WebDriver BiDi listening on "
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
ENTER = "\ue007"


class Firefox:
    def __init__(self, socket):
        self._socket, self.faults = socket, []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.create", type="tab")["context"]
        self.command("setViewport", viewport=WINDOW)

    def command(self, name, **parameters):
        self._call(f"browsingContext.{name}", context=self._tab, **parameters)

    def evaluate(self, script):
        """Its value, as JSON has it, once the page has been painted."""
        expression = f"{_PAINTED}.then(() => JSON.stringify(({script}) ?? null))"
        target = {"context": self._tab}
        answer = self._call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        return json.loads(answer["result"]["value"])

    def press(self, keys):
        strokes = [{"type": t, "value": key} for key in keys for t in ("keyDown", "keyUp")]
        actions = [{"type": "key", "id": "keyboard", "actions": strokes}]
        self._call("input.performActions", context=self._tab, actions=actions)

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (answer := json.loads(self._socket.recv(60)))["type"] == "event":
            self.faults.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]


@contextmanager
def running_firefox(profile):
    """It resolves no host name, so it reaches no server."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "firefox is not installed")
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    command = [program, "--headless", "--no-remote", "--profile", profile]
    with subprocess.Popen(
        [*command, "--remote-debugging-port=0"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = next(line for line in process.stderr if line.startswith(_LISTENING))
            with connect(
                f"{address.removeprefix(_LISTENING).strip()}/session", proxy=None
            ) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
