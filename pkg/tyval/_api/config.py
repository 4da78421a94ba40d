"""What this installation is and how it is set."""

from __future__ import annotations

import numpy as np

from tyval._base.public import public
from tyval._core.kernels import dispatch
from tyval._core.runs.pool import get_num_threads

VERSION = "0.1.0"
"""The release, such as 0.1.0."""


@public
def show_config() -> None:
    """Print the versions, the CPU level in use and the number of threads: what a bug report needs."""
    import platform

    import ml_dtypes

    rows = {
        "tyval": VERSION,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "NumPy": np.__version__,
        "ml_dtypes": ml_dtypes.__version__,
        "CPU level": f"{dispatch.current_level()} (this processor runs {', '.join(dispatch.supported_levels())})",
        "threads": get_num_threads(),
    }
    print("\n".join(f"{name + ':':<11}{value}" for name, value in rows.items()))
