"""Install the development tools and run the tests. Arguments go to pytest."""

import sys

from bootstrap import BIN, install_development_tools, run

if __name__ == "__main__":
    install_development_tools()
    run(BIN / "python", "-m", "pytest", *sys.argv[1:])
