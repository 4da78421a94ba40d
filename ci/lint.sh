#!/bin/sh
# Every static check, with the tools on PATH. None needs a build.
cd "$(dirname "$0")/.." || exit
status=0
check() {
    echo "== $1"
    "$@" || status=1
}
check ruff check .
check ruff format --check .
# shellcheck disable=SC2046
check cython-lint $(find pkg -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
check mypy
export PYTHONPATH=pkg
check lint-imports --no-cache
exit $status
