"""`python -m kpiwatch`."""

import sys

from kpiwatch.cli import main

if __name__ == "__main__":
    sys.exit(main())
