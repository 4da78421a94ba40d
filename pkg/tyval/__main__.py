import sys

from tyval._tools.cli import main

if __name__ == "__main__":
    sys.exit(main())
