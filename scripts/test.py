"""Install the development tools and run the quick tests, or with --all every test.

Other arguments go to pytest.
"""

import argparse
import os

from bootstrap import BIN, install_development_tools, install_for_python, run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--python", metavar="VERSION", help="test on this Python, such as 3.10")
    parser.add_argument("--lowest", action="store_true", help="with the lowest versions allowed")
    options, for_pytest = parser.parse_known_args()
    if options.python:
        python = install_for_python(options.python, lowest=options.lowest)
    elif options.lowest:
        parser.error("--lowest needs --python")
    else:
        install_development_tools()
        python = BIN / "python"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start many Python processes.
    run(python, "-m", "pytest", *for_pytest)
