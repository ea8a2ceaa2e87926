import subprocess
import sys
from datetime import datetime, timedelta, timezone

import psutil

from meltano_lineage.core.process import started_at

TICK = timedelta(milliseconds=20)


def test_the_start_of_a_process_is_exact_to_the_clock_tick():
    before = datetime.now(timezone.utc)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        after = datetime.now(timezone.utc)
        started = started_at(psutil.Process(child.pid))
        child.communicate(b"\n")
    assert before - TICK <= started <= after + TICK
