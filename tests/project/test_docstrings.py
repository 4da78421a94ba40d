"""An editor has a docstring to show for every public name, and the examples in docstrings run."""

import ast
from pathlib import Path

import griffe
import numpy as np
import pytest
from doctests import check_examples
from public_interface import SNAPSHOT

import tyval as tv

PACKAGE = Path(tv.__file__).parent
MAIN_NAMES = ["evaluate", "compile", "Program.run", "RuleSet", "cast", "cast_scaled", "audit", "Builder", "Limits"]


@pytest.fixture(scope="module")
def package():
    """Read as an editor reads it: from the source and the stubs, without running anything."""
    return griffe.load("tyval", search_paths=[PACKAGE.parent], allow_inspection=False)


def member(package, path):
    found = package
    for name in path.split(".")[1:]:
        found = found.all_members[name]
    return found


def test_every_public_name_has_a_docstring(package):
    lines = [line for line in SNAPSHOT.read_text(encoding="utf-8").splitlines() if line.startswith("tyval.")]
    paths = {line.split()[0].partition("(")[0] for line in lines}
    paths |= {path.rpartition(".")[0] for path in paths}
    # The list lacks the attributes that only `__init__` sets.
    classes = {path: found for path in paths if (found := member(package, path)).is_class}
    paths |= {f"{path}.{name}" for path, found in classes.items() for name in found.members if name[0] != "_"}
    assert len(paths) > 300
    assert sorted(path for path in paths if not member(package, path).docstring) == []


def test_the_main_names_have_examples(package):
    assert [name for name in MAIN_NAMES if ">>>" not in member(package, f"tyval.{name}").docstring.value] == []


def examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in (source := path.read_text(encoding="utf-8")):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and ">>> " in node.value:
                    place = f"{path.relative_to(PACKAGE).as_posix()}:{node.lineno}"
                    yield pytest.param(node.value, path, node.lineno, id=place)


@pytest.mark.parametrize(("text", "path", "line"), list(examples()))
def test_example(text, path, line):
    check_examples(text, {"np": np, "tv": tv}, path, line - 1)
