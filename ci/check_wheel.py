"""Fail unless a wheel holds the source's Python files, extensions and public headers, and nothing else."""

import sys
import sysconfig
import zipfile
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "pkg"


def main(wheel: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name and not name.endswith("/")}
    sources = [path.relative_to(SOURCE) for path in SOURCE.rglob("*")]
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    expected = {path.as_posix() for path in sources if path.suffix in (".py", ".pyi", ".typed", ".css", ".js")}
    expected |= {path.with_suffix(suffix).as_posix() for path in sources if path.suffix == ".pyx"}
    expected |= {path.as_posix() for path in sources if path.parent.name == "include"}
    faults = [f"missing: {name}" for name in expected - held] + [f"stray: {name}" for name in held - expected]
    if faults:
        sys.exit("\n".join([f"{wheel} does not match the source", *sorted(faults)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
