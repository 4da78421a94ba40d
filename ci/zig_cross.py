"""Write Meson's cross file for another system, with the Clang that `ziglang` carries, and fetch that system's Python.

Usage: zig_cross.py windows|macos FOLDER
It needs micromamba. The Python has this one's version, and goes to FOLDER/python with NumPy in it.
"""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

VERSION = "{}.{}".format(*sys.version_info)
TAG = VERSION.replace(".", "")


class Target(NamedTuple):
    triple: str
    system: str
    cpu: str
    conda: str
    wheels: str
    site: str
    headers: str


TARGETS = {
    "windows": Target("x86_64-windows-gnu", "windows", "x86_64", "win-64", "win_amd64", "Lib/site-packages", "include"),
    "macos": Target(
        "aarch64-macos.12.0-none",
        "darwin",
        "aarch64",
        "osx-arm64",
        "macosx_14_0_arm64",
        f"lib/python{VERSION}/site-packages",
        f"include/python{VERSION}",
    ),
}


def fetch_python(target: Target, prefix: Path) -> None:
    create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--override-channels", "--no-pyc"]
    subprocess.run([*create, "--prefix", prefix, "--platform", target.conda, f"python={VERSION}"], check=True)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--no-compile"]
    subprocess.run([*install, "--platform", target.wheels, "--target", prefix / target.site, "numpy"], check=True)


def windows_build_details(prefix: Path) -> dict[str, object]:
    """As PEP 739 has them. Meson cannot ask that Python, whose paths are those of Windows."""
    return {
        "schema_version": "1.0",
        "base_prefix": str(prefix),
        "platform": "win-amd64",
        "language": {"version": VERSION},
        "implementation": {"name": "cpython"},
        "abi": {"flags": [], "extension_suffix": f".cp{TAG}-win_amd64.pyd", "stable_abi_suffix": ".pyd"},
        "libpython": {"dynamic": f"libs/python{TAG}.lib", "link_extensions": True},
        "c_api": {"headers": "include"},
    }


def main(name: str, folder: str) -> None:
    target, work = TARGETS[name], Path(folder).resolve()
    prefix = work / "python"
    fetch_python(target, prefix)
    zig = str(Path(importlib.util.find_spec("ziglang").origin).with_name("zig"))
    options = {}
    if name == "windows":
        (details := work / "build-details.json").write_text(json.dumps(windows_build_details(prefix)))
        options["python.build_config"] = str(details)
    # The target's Python.h comes before that of the Python which runs the build.
    compiler = [zig, "cc", "-target", target.triple, "-g0", f"-I{prefix / target.headers}"]
    sections = {
        "binaries": {"c": compiler, "ar": [zig, "ar"], "python": sys.executable},
        "properties": {"numpy-include-dir": str(prefix / target.site / "numpy/_core/include")},
        "built-in options": options,
        "host_machine": {"system": target.system, "cpu_family": target.cpu, "cpu": target.cpu, "endian": "little"},
    }
    lines = [
        line
        for section, entries in sections.items()
        for line in (f"[{section}]", *(f"{key} = {value!r}" for key, value in entries.items()))
    ]
    (work / "cross.ini").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
