"""The tests of kernels that are written for each CPU level, on the levels below this processor's best."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tyval._core.kernels import dispatch

FILES = "engine/test_chains.py", "core/test_strides.py", "core/test_whole_powers.py"


@pytest.mark.parametrize("level", dispatch.supported_levels()[:-1])
def test_a_lower_level_passes_them_too(level):
    paths = [Path(__file__).parent.parent / name for name in FILES]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "-m", "not slow", *paths]
    done = subprocess.run(command, env={**os.environ, "TYVAL_CPU": level}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
