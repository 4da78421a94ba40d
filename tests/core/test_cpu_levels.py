"""The tests of kernels that are written for each CPU level, on the levels below this processor's best."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numpy._core._multiarray_umath import __cpu_features__

from tyval._core.kernels import dispatch

FILES = "engine/test_chains.py", "core/test_strides.py", "core/test_whole_powers.py"


def test_the_levels_are_those_that_numpy_finds():
    levels = dispatch.supported_levels()
    assert ("avx2" in levels) == all(__cpu_features__.get(name) for name in ("AVX2", "FMA3", "F16C"))
    assert ("avx512" in levels) == bool(__cpu_features__.get("AVX512_SKX"))


@pytest.mark.parametrize("level", dispatch.supported_levels()[:-1])
def test_a_lower_level_passes_them_too(level):
    paths = [Path(__file__).parent.parent / name for name in FILES]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "-m", "not slow", *paths]
    done = subprocess.run(command, env={**os.environ, "TYVAL_CPU": level}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
