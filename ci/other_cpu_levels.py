"""Run the tests marked `cpu_level` under each level that this processor has, besides its default one.

The arguments go to pytest.
"""

import os
import subprocess
import sys

from tyval._core.kernels import dispatch


def main() -> None:
    failed = []
    for level in dispatch.supported_levels():
        if level != dispatch.current_level():
            print(f"TYVAL_CPU={level}", flush=True)
            command = [sys.executable, "-m", "pytest", "-m", "cpu_level and not slow", *sys.argv[1:]]
            if subprocess.run(command, env={**os.environ, "TYVAL_CPU": level}, check=False).returncode:
                failed.append(level)
    if failed:
        sys.exit(f"tests failed with TYVAL_CPU={' and '.join(failed)}")


if __name__ == "__main__":
    main()
