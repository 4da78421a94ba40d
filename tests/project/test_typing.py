"""The annotations, seen from a user's code: good calls pass, results have real types, and mistakes are caught."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

CALLER = Path(__file__).with_name("typed_caller.py")
SETTINGS = """
[mypy]
strict = true
[mypy-dask.*,google.*,llvmlite.*,onnx.*,pandas.*,polars.*,torch.*]
follow_imports = skip
"""
"""The script uses none of those libraries, and reading them would take most of the time."""


def test_mypy_agrees_with_the_caller(tmp_path):
    (tmp_path / "mypy.ini").write_text(SETTINGS, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", CALLER]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_types_are_those_of_the_values():
    def check(value, type_):
        checked.append(type_)
        assert isinstance(value, classes_of(type_)), type_
        if get_origin(type_) is tuple:
            for field, field_type in zip(value, get_args(type_), strict=True):
                check(field, field_type)
        return value

    checked, good_calls = [], runpy.run_path(str(CALLER))["good_calls"]
    good_calls.__globals__["assert_type"] = check
    good_calls(with_status=True, maybe=None)
    assert len(checked) > 25


def classes_of(type_):
    if get_origin(type_) in (UnionType, Union):
        return tuple(map(classes_of, get_args(type_)))
    # NumPy's NDArray is a `type` statement's alias in some releases.
    origin = get_origin(type_) or type_
    return object if origin is Any else classes_of(origin.__value__) if hasattr(origin, "__value__") else origin
