"""Run numexpr's and PyTables' own tests, from their installed packages, against `tyval.numexpr`.

Usage: python tools/run_peer_suites.py [--real] [SUITE ...]

It prints each suite's counts and failures, and fails if one of them is not explained here. `--real` runs against
numexpr itself, for comparison.
"""

from __future__ import annotations

import argparse
import collections
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

# The package that holds each suite, and its files there.
SUITES = {
    "numexpr": ("numexpr", ["test_numexpr.py"]),
    "tables-queries": ("tables", ["test_queries.py"]),
    "tables-expressions": ("tables", ["test_expression.py"]),
    "tables-indexes": ("tables", ["test_indexes.py", "test_indexvalues.py"]),
}
BYTECODE = "compares numexpr's bytecode and registers"
EXPLAINED = {"test_disassemble": BYTECODE, "test_r0_reuse": BYTECODE, "test_reductions": BYTECODE}

# As `numexpr.py` on the path, this also reaches the processes that tests start.
INSTALL = "import sys, tyval.numexpr\ndel sys.modules['numexpr']\ntyval.numexpr.install()\n"

# PyTables makes its test classes in each file's `suite()`, which pytest would not call.
RUN_UNITTEST = """
import importlib, numexpr, sys, unittest
from xml.etree import ElementTree as xml
modules = [importlib.import_module("tables.tests." + name.removesuffix(".py")) for name in sys.argv[1:]]
result = unittest.TestResult()
unittest.TestSuite(module.suite() for module in modules).run(result)
root = xml.Element("testsuite")
for tag, cases in ("failure", result.failures + result.errors), ("skipped", result.skipped):
    for case, text in cases:
        group, _, name = case.id().rpartition(".")
        entry = xml.SubElement(root, "testcase", classname=group, name=name)
        xml.SubElement(entry, tag, message=text.strip().rpartition("\\n")[2])
for _ in range(result.testsRun - len(root)):
    xml.SubElement(root, "testcase")
xml.ElementTree(root).write("report.xml")
"""


def run(package: str, files: list[str], is_real: bool) -> list[ElementTree.Element]:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{package} is not installed; run `make test-peers`")
    with tempfile.TemporaryDirectory() as directory:
        if not is_real:
            Path(directory, "numexpr.py").write_text(INSTALL)
        paths = [directory, *map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))]
        options = {"cwd": directory, "env": os.environ | {"PYTHONPATH": os.pathsep.join(paths)}, "text": True}
        name = subprocess.check_output([sys.executable, "-c", "import numexpr; print(numexpr.__name__)"], **options)
        if name.strip() != ("numexpr" if is_real else "tyval.numexpr"):
            raise SystemExit(f"`import numexpr` gave {name.strip()}")
        if package == "tables":
            arguments = ["-c", RUN_UNITTEST, *files]
        else:
            # Where the file is installed, pytest would import it as a part of numexpr.
            for file in files:
                shutil.copy(Path(spec.origin).parent / "tests" / file, directory)
            arguments = ["-m", "pytest", "-q", "--junitxml=report.xml", *files]
        done = subprocess.run([sys.executable, *arguments], capture_output=True, check=False, **options)
        if not (report := Path(directory, "report.xml")).exists():
            raise SystemExit(f"the tests of {package} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
        return list(ElementTree.parse(report).iter("testcase"))


def summarise(suite: str, cases: list[ElementTree.Element]) -> bool:
    """Print the counts, and say whether every failure is explained."""
    counts: collections.Counter[str] = collections.Counter()
    lines = []
    for case in cases:
        failure = next((child for child in case if child.tag in ("failure", "error")), None)
        counts["failed" if failure is not None else "passed" if case.find("skipped") is None else "skipped"] += 1
        if failure is not None:
            name = case.get("name", "")
            counts["unexplained"] += name not in EXPLAINED
            reason = EXPLAINED.get(name) or "UNEXPLAINED " + failure.get("message", "").partition("\n")[0][:160]
            lines.append(f"  {case.get('classname', '').rpartition('.')[2]}.{name}: {reason}")
    totals = ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in ("passed", "skipped", "failed"))
    print(f"{suite}: {totals}, of {len(cases):,}", *lines, sep="\n", flush=True)
    return counts["passed"] > 0 and not counts["unexplained"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Run other projects' tests against tyval.numexpr.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--real", action="store_true", help="run against numexpr itself")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()}; the suites are {', '.join(SUITES)}")
    outcomes = [summarise(suite, run(*SUITES[suite], arguments.real)) for suite in arguments.suites or SUITES]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
