"""Install the development tools and run the quick tests, or with --all every test.

Arguments go to pytest.
"""

import os
import sys

from bootstrap import BIN, install_development_tools, run

if __name__ == "__main__":
    install_development_tools()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start many Python processes.
    run(BIN / "python", "-m", "pytest", *sys.argv[1:])
