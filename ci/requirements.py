"""Print what the tests and the demo require, less the packages that are named, by commas."""

import re
import sys
import tomllib
from pathlib import Path


def main(lacking: str) -> None:
    groups = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
    for requirement in (*groups["test"], *groups["demo"]):
        if isinstance(requirement, str) and re.split(r"[^\w-]", requirement)[0] not in lacking.split(","):
            print(requirement)


if __name__ == "__main__":
    main(*sys.argv[1:])
