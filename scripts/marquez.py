"""Run a throwaway Marquez on loopback until interrupted: the API, without the web pages.

It needs Java 17, Maven and PostgreSQL's programs. The tests start the same server.
"""

import os
import sys

from bootstrap import BIN, CHECKOUT, install_development_tools

if __name__ == "__main__":
    install_development_tools()
    os.chdir(CHECKOUT)
    python = str(BIN / "python")
    os.execv(python, [python, "-m", "tests.support.marquez", *sys.argv[1:]])
